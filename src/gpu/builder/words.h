#pragma once

// Numbers as the 32-bit words in which they are stored and exchanged, lowest first.

#include <cstddef>
#include <span>
#include <vector>

#include "gpu/builder/value.h"

namespace rushlight::gpu {

using Words = std::vector<U32>;

inline Words select_words(Condition mask, const Words& if_true, Words if_false) {
  for (std::size_t i = 0; i < if_true.size(); ++i)
    if_false[i] = select(mask, if_true[i], if_false[i]);
  return if_false;
}

template <class V>
inline constexpr int kWordsIn = sizeof(typename V::Element) / 4;
template <class V>
inline constexpr int kWordsIn<Complex<V>> = 2 * kWordsIn<V>;

template <class V>
void append_words(Words& words, const V& value) {
  if constexpr (!math::Lanes<V>) {
    append_words(words, value.re);
    append_words(words, value.im);
  } else if constexpr (kWordsIn<V> == 1) {
    words.push_back(U32::from_bits(value));
  } else {
    const U64 bits = U64::from_bits(value);
    words.insert(words.end(), {low_word(bits), high_word(bits)});
  }
}

template <class V>
Words to_words(std::span<const V> values) {
  Words words;
  for (const V& value : values) append_words(words, value);
  return words;
}

/// The number in the first `kWordsIn<V>` words.
template <class V>
V from_words(std::span<const U32> words) {
  if constexpr (!math::Lanes<V>) {
    using Part = decltype(V::re);
    return {from_words<Part>(words), from_words<Part>(words.subspan(kWordsIn<Part>))};
  } else if constexpr (kWordsIn<V> == 1) {
    return V::from_bits(words[0]);
  } else {
    return V::from_bits(join_words(words[0], words[1]));
  }
}

template <class V>
std::vector<V> all_from_words(std::span<const U32> words) {
  std::vector<V> values;
  for (std::size_t i = 0; i < words.size(); i += kWordsIn<V>) {
    values.push_back(from_words<V>(words.subspan(i)));
  }
  return values;
}

}  // namespace rushlight::gpu
