"""Ids, filters, top-N lists and reasons, over models that only score."""
