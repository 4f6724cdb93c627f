"""What a store can tell about itself: history, traces and the pages of `inspect`."""
