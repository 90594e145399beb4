#include "autograd/scatter_formulas.h"

#include <functional>

#include "core/backend.h"
#include "core/shapes.h"
#include "core/tensors.h"
#include "rushlight/operators.h"

namespace rushlight::autograd {
namespace {

/// The part of a source that an index covers.
Tensor corner(Tensor source, IntArrayRef shape) {
  if (source.dim() != std::ssize(shape)) return source.flatten().narrow(0, 0, 1).reshape(shape);
  for (std::int64_t dim = 0; dim < source.dim(); ++dim) source = source.narrow(dim, 0, shape[dim]);
  return source;
}

Tensor padded(const Tensor& part, IntArrayRef shape) {
  if (part.sizes() == shape) return part;
  Tensor whole = zeros(shape, part.options());
  if (part.numel() > 0) corner(whole, part.sizes()).copy_(part);
  return whole;
}

/// A quantity for each term of the reductions: those from the table, and those from the source.
struct Terms {
  Tensor own;
  Tensor sent;
};

template <class Function, class... Others>
Terms each(const Function& function, const Others&... others) {
  return {function(others.own...), function(others.sent...)};
}

/// The reductions of one scatter.
class Groups {
 public:
  Groups(std::int64_t dim, const Tensor& index, bool include_self)
      : dim_(dim), index_(index), include_self_(include_self) {}

  /// For each term, what its element of the table holds.
  Terms spread(const Tensor& table) const { return {table, table.gather(dim_, index_)}; }
  /// For each term, the reduction that it is part of.
  Terms total(const Terms& terms, std::string_view reduce) const {
    return spread(terms.own.scatter_reduce(dim_, index_, terms.sent, reduce, include_self_));
  }
  Terms count(const Terms& flags) const {
    return total(each([](const Tensor& flag) { return flag.to(kLong); }, flags), "sum");
  }
  /// Puts `value` in place of the table's elements that take no part.
  Terms without_excluded(Terms terms, const Scalar& value) const {
    if (!include_self_) terms.own = terms.own.scatter(dim_, index_, value);
    return terms;
  }

 private:
  std::int64_t dim_;
  const Tensor& index_;
  bool include_self_;
};

Terms extreme_backward(const Groups& groups, const Terms& gradient, const Terms& terms,
                       const Tensor& result) {
  const Terms wins =
      each([](const Tensor& x, const Tensor& best) { return logical_or(isnan(x), x == best); },
           terms, groups.spread(result));
  return each([](const Tensor& g, const Tensor& won,
                 const Tensor& ties) { return where(won, g / ties, 0); },
              gradient, wins, groups.count(wins));
}

/// For each term, the product of the others. Zeros and infinities cannot be divided out, so they
/// are multiplied apart; with two zeros, each has the other, whose own derivative counts.
Terms product_of_others(const Groups& groups, const Terms& terms) {
  const auto keep = [](const Scalar& otherwise) {
    return [otherwise](const Tensor& mask, const Tensor& x) { return where(mask, x, otherwise); };
  };
  const Terms regular =
      each([](const Tensor& x) { return where(x == 0, false, isfinite(x)); }, terms);
  const Terms special = each([](const Tensor& mask) { return logical_not(mask); }, regular);
  const Terms factors = each(keep(1), regular, terms);
  return each(
      [](const Tensor& x, const Tensor& is_regular, const Tensor& factor, const Tensor& product,
         const Tensor& specials, const Tensor& special_product, const Tensor& special_sum) {
        const Tensor other = where(special_sum == 0, special_sum - x, special_product);
        const Tensor of_specials =
            where(specials == 1, 1, where(specials == 2, other, special_product));
        return product / factor * where(is_regular, special_product, of_specials);
      },
      terms, regular, factors, groups.total(factors, "prod"), groups.count(special),
      groups.total(each(keep(1), special, terms), "prod"),
      groups.total(each(keep(0), special, terms), "sum"));
}

Terms product_backward(const Groups& groups, const Terms& gradient, const Terms& terms) {
  // The product of all may overflow or vanish where that of all but one does not.
  const Tensor& own = terms.own;
  const bool has_double = own.is_meta() || backend_of(own).holds(kDouble);
  const ScalarType wide = promote_types(own.dtype(), has_double ? kDouble : kFloat);
  const Terms widened = each([wide](const Tensor& x) { return x.to(wide); }, terms);
  return each([](const Tensor& g, const Tensor& others) { return g * others.conj(); }, gradient,
              product_of_others(groups, groups.without_excluded(widened, 1)));
}

}  // namespace

Tensor gather_for_source(const Tensor& gradient, std::int64_t dim, const Tensor& index,
                         IntArrayRef shape) {
  return padded(gradient.gather(dim, index), shape);
}

Tensor index_fill_value_backward(const Tensor& gradient, std::int64_t dim, const Tensor& index) {
  // Through a mask, since a slice that is named twice counts once.
  DimVector shape(gradient.dim(), 1);
  if (gradient.dim() > 0) shape[wrap_dim(dim, gradient.dim())] = gradient.size(dim);
  const Tensor filled = zeros(shape, gradient.options().dtype(kBool)).index_fill_(dim, index, true);
  return where(filled, gradient, 0).sum();
}

std::tuple<Tensor, Tensor> scatter_reduce_backward(const Tensor& gradient, const Tensor& self,
                                                   std::int64_t dim, const Tensor& index,
                                                   const Tensor& source, std::string_view reduce,
                                                   bool include_self, const Tensor& result) {
  if (index.numel() == 0) return {gradient, zeros(source.sizes(), gradient.options())};
  const Groups groups(dim, index, include_self);
  const Terms terms = {self, corner(source, index.sizes())};
  Terms gradients = groups.spread(gradient);
  if (reduce == "mean") {
    const Terms all = each([](const Tensor& x) { return ones_like(x, kLong); }, terms);
    gradients = each(std::divides(), gradients, groups.count(all));
  } else if (reduce == "prod" || reduce == "multiply") {
    gradients = product_backward(groups, gradients, terms);
  } else if (reduce != "sum" && reduce != "add") {
    gradients = extreme_backward(groups, gradients, terms, result);
  }
  gradients = groups.without_excluded(gradients, 0);
  return {gradients.own, padded(gradients.sent, source.sizes())};
}

std::tuple<Tensor, Tensor> index_reduce_backward(const Tensor& gradient, const Tensor& self,
                                                 std::int64_t dim, const Tensor& index,
                                                 const Tensor& source, std::string_view reduce,
                                                 bool include_self, const Tensor& result) {
  DimVector shape(source.dim(), 1);
  if (source.dim() > 0) shape[wrap_dim(dim, source.dim())] = index.numel();
  return scatter_reduce_backward(gradient, self, dim, index.reshape(shape).expand(source.sizes()),
                                 source, reduce, include_self, result);
}

}  // namespace rushlight::autograd
