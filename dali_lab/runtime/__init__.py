"""Plain DALI and NumPy code that exported modules carry with them.

The compiler copies the top-level definitions that a pipeline reaches into one file, so:

- a top-level name is defined once in the whole package;
- modules use `from dali_lab.runtime.x import name`, never renaming and never inside a
  function, and need no other part of dali_lab;
- any top-level import beyond DALI, NumPy and the standard library is a bug: import such
  a package in the function that needs it;
- a top-level assignment has one target;
- they use none of DALI's private names, so that an export runs on later versions;
- DALI rewrites the functions that a pipeline with an `if` calls, which is slow, and its
  `zip` has no `strict`. So those are marked `do_not_convert`, unless they branch on a
  tensor or reach `required`, which has to be rewritten to tell that it is in a branch.
"""
