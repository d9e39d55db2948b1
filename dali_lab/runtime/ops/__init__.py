"""Work on pixels that takes more than one of DALI's operators."""
