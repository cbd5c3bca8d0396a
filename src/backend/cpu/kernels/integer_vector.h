#pragma once

#include <cstdint>
#include <cstring>

#include "backend/cpu/kernels/vector.h"

// Words is one register of 32-bit integers, and Pairs the same as 16-bit ones. Both have + and -, which wrap,
// and times<n>() for a power of two. Beside them there are:
//
//   load_words, store_words, load_pairs, store_pairs      with no alignment
//   repeat_word(address)                                  in every lane
//   widen_to_words, widen_to_pairs                        from unsigned bytes
//   add_pairs(sum, a, b)                                  sum + the two products of each lane
//   add_quads(sum, a, b)                                  the same for a's unsigned and b's signed bytes
//   add_quads(sum, a, b, c, d)                            twice; with kNeedsHeadroom, through 16 bits
//   divide_by_576(x)                                      of a multiple modulo 2^32, for results below 2^25
//   to_floats(x)                                          gives a Vector
//   store_bytes(address, a, b, c, d, zero_point)          rounds four Vectors, adds, and saturates

#if (defined(__x86_64__) || defined(_M_X64)) && !defined(STOKER_PLAIN_VECTORS)
#include "backend/cpu/kernels/integer_vector_x86.h"
#else
#include "backend/cpu/kernels/integer_vector_plain.h"
#endif
