#pragma once

// Divide and conquer for banded matrices of any size (Cuppen, 1981; Gu and Eisenstat, "A
// divide-and-conquer algorithm for the symmetric tridiagonal eigenproblem" and "... for the
// bidiagonal SVD", 1995): the merging of two halves.
//
// A tridiagonal node is its two halves plus a matrix of rank one. A bidiagonal node leaves out its
// last row, so its last value is zero, and its parent puts that row of the first half back. Either
// way the node's values, or their squares, are the eigenvalues of diag(poles) + z z^T.
//
// Nothing is sorted, and no step is serial. Poles are rounded to a grid, so that those too close to
// tell apart become equal. Such a cluster counts as one pole, whose root its leader finds; its
// other members keep their values, and get vectors orthogonal to z.

#include <array>

#include "gpu/kernels/spectral_parts.h"
#include "gpu/kernels/teams.h"

namespace rushlight::gpu::merging {

/// The rows of the matrix that a node has. Its other positions are padding, and couple to nothing.
struct Span {
  U32 member;
  U32 start;
  U32 size;
};

/// The nodes at one depth of the trees. All have room for half of their parent's rows, rounded up.
struct Level {
  Argument<std::uint32_t> order;
  Argument<std::uint32_t> depth;

  Span span_of(U32 node) const {
    Variable<U32> room(order());
    Variable<U32> start;
    Variable<U32> size(order());
    loop(depth(), [&](U32 step) {
      const Condition second = ((node >> (depth() - 1 - step)) & 1) != 0;
      room = (room.get() + 1) >> 1;
      const U32 first_size = smaller(size.get(), room);
      start += select(second, room.get(), 0);
      size = select(second, size - first_size, first_size);
    });
    return {node >> depth(), start, size};
  }
};

template <class R>
struct Bands {
  Argument<const std::complex<R>*> rows;
  Argument<std::uint32_t> n;

  /// The entries on the diagonal and beside it, with zeros beyond the matrix.
  Complex<Value<R>> at(U32 member, U32 row) const {
    const auto [diagonal, beside] = rows().load(member * n() + smaller(row, n() - 1));
    return {select(row < n(), diagonal, 0), select(row < n() - 1, beside, 0)};
  }
};

template <class R>
struct MergeArguments {
  Bands<R> bands;
  Level level;
  /// The positions in a node, of which each half has as many, and in all nodes.
  Divisor width;
  Argument<std::uint32_t> count;
  /// [2 * nodes, width / 2], and the same with a row of the right vectors in between.
  MatricesArgument<const R> child_values;
  MatricesArgument<const R> child_vectors;
  /// For each node, the unit of the rest.
  Argument<R*> units;
  /// Pairs for each position: the pole and z; the nearest pole to the root and the distance from
  /// there, which is zero unless it leads; the cluster's sum of z^2 and its leader.
  Argument<std::complex<R>*> poles;
  Argument<std::complex<R>*> roots;
  Argument<std::complex<R>*> clusters;
  /// The z for which the computed roots are exact.
  Argument<R*> weights;
  Argument<R*> values;
  /// [sides, nodes, width, width]: the nodes' vectors in terms of their halves'.
  Argument<R*> mixtures;
};

/// The work of a team on one position of one node. Each step is a launch.
template <class R>
class Position {
  using V = Value<R>;
  using F = math::Format<V>;
  using Pair = Complex<V>;

  /// In a node's unit: the spacing of the poles, and the least coupling that counts.
  static constexpr R kGrid = F::kEpsilon / 8;
  /// Above any root, and above that the pole of what does not couple.
  static constexpr R kBeyond = 8;
  static constexpr R kUnused = 16;

 public:
  Position(const MergeArguments<R>& arguments, bool hermitian, Team team)
      : arguments_(arguments),
        hermitian_(hermitian),
        team_(team),
        width_(arguments.width()),
        half_(width_ >> 1),
        index_(smaller(team.index(), arguments.count() - 1)),
        exists_(team.index() < arguments.count()),
        node_(arguments.width.divide(index_).quotient),
        own_(index_ - node_ * width_) {}

  void place_pole() const {
    const auto [member, start, size] = arguments_.level.span_of(node_);
    const Condition joined = size > half_;
    const auto [diagonal, beside] =
        select(joined, arguments_.bands.at(member, start + half_ - 1), Pair{0, 0});
    Variable<V> largest(larger(magnitude(beside), hermitian_ ? V(0) : magnitude(diagonal)));
    for_all(
        true, [&](U32 i) { return child_value(i); },
        [&](U32, const V& value) { largest = larger(largest.get(), magnitude(value)); });
    const V norm = team_.largest(largest.get());
    const V scale = math::Reflector<V>::scale_for(norm);

    const Condition first = own_ < half_;
    const V entry =
        arguments_.child_vectors.load(child(own_), select(first, half_ - 1, 0), in_child(own_));
    V z = select(first, hermitian_ ? magnitude(beside) : diagonal, beside) * scale * entry;
    // The row that comes back has no other entry that could keep its pole apart.
    const Condition needed = joined & holds_row(own_);
    z = select(needed & (magnitude(z) < kGrid), V(kGrid), z);
    const Condition couples = magnitude(z) >= kGrid;
    if (hermitian_) z = z / math::square_root(magnitude(beside) * scale);
    const V pole = math::round_to_even(child_value(own_) * scale * (1 / kGrid)) * kGrid;
    once([&] {
      arguments_.poles().store(index_, select(couples, Pair{pole, z}, Pair{kUnused, 0}));
      when(own_ == 0,
           [&] { arguments_.units().store(node_, select(norm == V(0), norm, V(1) / scale)); });
    });
  }

  void find_root() const {
    const V pole = pole_at(own_).re;
    const Neighbours neighbours = find_neighbours(pole);
    const Condition leads = (pole != kUnused) & (neighbours.leader == own_);
    const Condition highest = neighbours.next == kUnused;
    const V midway = select(highest, V(kBeyond), gap(neighbours.next, pole) * R{0.5});
    // The distance from the nearer pole is what can be found to full relative precision.
    const Condition from_below = highest | (secular(leads, pole, midway) >= V(0));
    const V origin = select(from_below, pole, neighbours.next);
    const V sign = select(from_below, V(1), -1);

    using Bits = math::Unsigned<V>;
    Variable<Bits> bits;
    loop(1, F::kWidth, 1, [&](U32 bit) {
      const Bits trial = bits.get() | (Bits(F::kSignMask) >> cast<typename F::Bits>(bit));
      const V distance = math::bit_cast<V>(trial);
      const Condition within = leads & (distance <= midway);
      bits =
          select(within & (secular(within, origin, distance * sign) * sign <= V(0)), trial, bits);
    });
    const Pair root{origin, math::bit_cast<V>(bits.get()) * sign};
    once([&] {
      arguments_.roots().store(index_, root);
      arguments_.clusters().store(index_, {neighbours.squares, cast<R>(neighbours.leader)});
      const V found = value_of(root) * arguments_.units().load(node_);
      arguments_.values().store(index_, select(leads, found, child_value(own_)));
    });
  }

  /// Loewner's formula. Vectors made with this z are orthogonal however close the roots are.
  void fit_weight() const {
    const Pair own = pole_at(own_);
    const Condition couples = own.re != kUnused;
    Variable<V> product(1);
    for_all(
        couples,
        [&](U32 j) {
          const Pair root = arguments_.roots().load(node_ * width_ + j);
          const V between = gap(pole_at(j).re, own.re);
          const V ratio = -distance(own.re, root) / select(between == V(0), V(1), between);
          return select(root.im == V(0), V(1), ratio);
        },
        [&](U32, const V& factor) { product = product * factor; });
    for (int mask = 1; mask < team_.size; mask *= 2) {
      product = product * shuffle_xor(product.get(), mask, team_.size);
    }
    const V weight = own.im * math::square_root(product / arguments_.clusters().load(index_).re);
    once([&] { arguments_.weights().store(index_, select(couples, weight, 0)); });
  }

  void write_vectors() const {
    const Pair root = arguments_.roots().load(index_);
    const Condition leads = root.im != V(0);
    const V reciprocal = hermitian_ ? V(1) : V(1) / value_of(root);
    const auto of_root = [&](U32 i) -> Entries {
      const V pole = pole_at(i).re;
      const V right =
          arguments_.weights().load(node_ * width_ + i) * (root.im / distance(pole, root));
      return {select(holds_row(i), -root.im, pole * right) * reciprocal, right};
    };
    std::array<Variable<V>, 2> squares;
    for_all(leads, of_root, [&](U32, const Entries& entries) {
      for_sides([&](int side) {
        squares[side] = multiply_add(entries[side], entries[side], squares[side]);
      });
    });
    Entries factors;
    for_sides([&](int side) {
      factors[side] = V(1) / math::square_root(team_.sum(squares[side].get()));
    });
    for_all(leads & exists_, of_root, [&](U32 i, const Entries& entries) {
      for_sides([&](int side) { store_entry(side, i, entries[side] * factors[side]); });
    });
    write_kept_vectors(exists_ & !leads);
  }

 private:
  /// Left and right. A Hermitian matrix has only the latter.
  using Entries = std::array<V, 2>;

  struct Neighbours {
    U32 leader;
    V squares;
    /// The least pole above the cluster's.
    V next;
  };

  template <class Fetch, class Use>
  void for_all(Condition wanted, Fetch fetch, Use use) const {
    Bursts{4, team_.size}(team_.rank(), select(wanted, width_, 0), fetch, use);
  }
  template <class Visit>
  void for_sides(Visit visit) const {
    for (int side = hermitian_ ? 1 : 0; side < 2; ++side) visit(side);
  }
  void once(Block block) const { when(exists_ & (team_.rank() == 0), block); }

  U32 child(U32 i) const { return 2 * node_ + select(i < half_, U32(0), 1); }
  U32 in_child(U32 i) const { return select(i < half_, i, i - half_); }
  V child_value(U32 i) const { return arguments_.child_values.load(child(i), in_child(i), 0); }
  Pair pole_at(U32 i) const { return arguments_.poles().load(node_ * width_ + i); }
  /// Whether the position's left vector is the row that this node puts back.
  Condition holds_row(U32 i) const { return Condition(!hermitian_) & (i == half_ - 1); }

  /// Differences are of eigenvalues, which singular values are the roots of.
  V gap(const V& a, const V& b) const { return hermitian_ ? a - b : (a - b) * (a + b); }
  V distance(const V& pole, const Pair& root) const { return gap(pole, root.re) - root.im; }
  V value_of(const Pair& root) const {
    return hermitian_ ? root.re + root.im
                      : math::square_root(multiply_add(root.re, root.re, root.im));
  }

  Neighbours find_neighbours(const V& pole) const {
    Variable<U32> last_member;
    Variable<V> squares;
    Variable<V> opposite_of_next(-kUnused);
    for_all(
        true, [&](U32 i) { return pole_at(i); },
        [&](U32 i, const Pair& other) {
          last_member = select(other.re == pole, i, last_member);
          squares += select(other.re == pole, other.im * other.im, 0);
          opposite_of_next =
              larger(opposite_of_next.get(), select(other.re > pole, -other.re, -kUnused));
        });
    const U32 leader = team_.largest(last_member.get());
    return {select(Condition(!hermitian_) & (pole == V(0)), half_ - 1, leader),
            team_.sum(squares.get()), -team_.largest(opposite_of_next.get())};
  }

  /// It rises from pole to pole, and is zero at the roots.
  V secular(Condition wanted, const V& origin, const V& offset) const {
    Variable<V> sum;
    for_all(
        wanted,
        [&](U32 i) {
          const auto [pole, z] = pole_at(i);
          return z * z / distance(pole, {origin, offset});
        },
        [&](U32, const V& term) { sum += term; });
    return team_.sum(sum.get()) + 1;
  }

  /// A column of the reflector that takes the cluster's z to its leader. The left vectors of zeros
  /// need none, and that of the row still left out must stay as it is.
  void write_kept_vectors(Condition wanted) const {
    const Pair own = pole_at(own_);
    const Pair cluster = arguments_.clusters().load(index_);
    const U32 leader = cast<std::uint32_t>(cluster.im);
    const V head = pole_at(leader).im;
    const V norm = math::copy_sign(math::square_root(cluster.re), head);
    const V factor = select(own.re == kUnused, V(0), own.im / (norm * (norm + head)));
    for_all(
        wanted, [&](U32 i) { return pole_at(i); },
        [&](U32 i, const Pair& other) {
          const V unit = select(i == own_, V(1), 0);
          const V direction =
              select(other.re == own.re, other.im + select(i == leader, norm, 0), 0);
          const V right = multiply_add(-factor, direction, unit);
          const Entries entries{select(own.re == V(0), unit, right), right};
          for_sides([&](int side) { store_entry(side, i, entries[side]); });
        });
  }

  void store_entry(int side, U32 row, const V& entry) const {
    const U32 first_row = (hermitian_ ? 0 : side) * arguments_.count() + node_ * width_;
    (arguments_.mixtures() + cast<std::uint64_t>(first_row + row) * cast<std::uint64_t>(width_))
        .store(own_, entry);
  }

  const MergeArguments<R>& arguments_;
  bool hermitian_;
  Team team_;
  U32 width_;
  U32 half_;
  U32 index_;
  Condition exists_;
  U32 node_;
  U32 own_;
};

}  // namespace rushlight::gpu::merging
