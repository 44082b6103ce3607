"""From what users hold to checked arrays in one space, read a block of rows at a time."""
