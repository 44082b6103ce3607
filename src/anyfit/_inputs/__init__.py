"""From what users hold to checked arrays on one device, read a block of rows at a time."""
