"""Getting a bundle onto a board, and finding out what is wrong there."""
