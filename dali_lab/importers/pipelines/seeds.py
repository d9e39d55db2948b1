"""The seeds that DALI gives to the operators of a pipeline that has a `seed=` of its own."""

_COUNT = 1024
_WORD = 2**32 - 1


def derived_seeds(seed: int) -> list[int]:
    """What C++'s `std::seed_seq{seed}` generates, as the standard defines it. DALI deals these
    out in turn to the random operators and readers that have no seed."""
    words = [0x8B8B8B8B] * _COUNT
    near = (_COUNT - 11) // 2
    places = [(k, (k + near) % _COUNT, (k + near + 11) % _COUNT) for k in range(_COUNT)]
    for k, p, q in places:
        first = 1664525 * _mixed(words[k] ^ words[p] ^ words[k - 1]) & _WORD
        words[k] = first + {0: 1, 1: 1 + seed}.get(k, k) & _WORD
        words[p] = words[p] + first & _WORD
        words[q] = words[q] + words[k] & _WORD
    for k, p, q in places:
        first = 1566083941 * _mixed(words[k] + words[p] + words[k - 1] & _WORD) & _WORD
        words[k] = first - k & _WORD
        words[p] ^= first
        words[q] ^= words[k]
    return words


def _mixed(word: int) -> int:
    return word ^ word >> 27
