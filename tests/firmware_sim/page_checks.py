"""Measurements that the simulator's page and the demo's page share."""


def smallest_control(page):
    """The least width or height, in pixels, of anything that a finger must hit."""
    return page.evaluate(
        """Math.min(...[...document.querySelectorAll("button, select, label, a, input:not([type=checkbox])")]
            .filter((each) => each.checkVisibility())
            .flatMap((each) => [each.offsetWidth, each.offsetHeight]))"""
    )


def broken_words(page):
    """The words that are split over two lines, or that stick out of their card."""
    return page.evaluate(
        """() => {
        const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), broken = [];
        for (let text; (text = texts.nextNode()); ) {
            const card = text.parentElement.closest(".card, body").getBoundingClientRect();
            if (!text.parentElement.checkVisibility() || text.parentElement.closest("#suggestions")) continue;
            for (const { 0: word, index } of text.data.matchAll(/\\b\\w{2,24}\\b/g)) {
                const range = new Range();
                range.setStart(text, index);
                range.setEnd(text, index + word.length);
                const [first, second] = [...range.getClientRects()].filter((each) => each.width);
                if (second || first?.right > card.right) broken.push(word);
            }
        }
        return broken;
        }"""
    )
