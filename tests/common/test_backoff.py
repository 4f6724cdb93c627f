from gateway.common.backoff import Backoff


def test_pauses_double_up_to_the_longest_and_start_again():
    backoff = Backoff(1, 5)
    assert [backoff.failed() for _ in range(5)] == [1, 2, 4, 5, 5]
    backoff.reset()
    assert (backoff.failed(), backoff.after(3), backoff.after(10**6)) == (1, 4, 5)
