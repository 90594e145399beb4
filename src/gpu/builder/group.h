#pragma once

// Where a thread is, and how the threads of a group work together.
//
// Every thread of the group must reach each barrier and shuffle.
//
// A team is an aligned run of consecutive threads, as many as a power of two that divides the
// group's size. Teams of up to a subgroup work through its instructions. Wider ones, and all on a
// device without those, go through shared memory (a word per thread) and barriers.

#include "gpu/builder/value.h"
#include "gpu/builder/words.h"

namespace rushlight::gpu {

/// Within the group.
U32 thread_index();
/// Within the grid that was asked for, however many launches the device needs to cover it.
U32 group_index(int axis = 0);
/// `group_index() * group size + thread_index()`.
U32 global_index();

/// Waits for the group, and shows each thread what the others wrote to shared memory.
void barrier();
/// The same within each team.
void team_barrier(int team_size);

/// The word of the thread at position `member` in this thread's team.
U32 shuffle_word(U32 word, U32 member, int team_size);

template <class V>
V shuffle(const V& value, U32 member, int team_size) {
  Words words;
  append_words(words, value);
  for (U32& word : words) word = shuffle_word(word, member, team_size);
  return from_words<V>(words);
}

/// The value of the thread whose position differs from this one's in the bits of `mask`.
template <class V>
V shuffle_xor(const V& value, int mask, int team_size) {
  return shuffle(value, (thread_index() ^ mask) % team_size, team_size);
}

}  // namespace rushlight::gpu
