// The C++ spelling of sparse tensors. Their behaviour is tested from Python.

#include <gtest/gtest.h>

#include "rushlight/rushlight.h"

namespace rushlight {
namespace {

TEST(Sparse, IsMadeAndMultipliedAsInATen) {
  const Tensor values = tensor({2.0, 3.0, 4.0});
  const Tensor coo = sparse_coo_tensor(tensor({{0, 1, 1}, {1, 0, 2}}), values, {2, 3});
  const Tensor csr = sparse_csr_tensor(tensor({0, 1, 3}), tensor({1, 0, 2}), values, {2, 3},
                                       dtype(kFloat).layout(kSparseCsr));
  EXPECT_EQ(sparse_coo_tensor(coo._indices(), values).sizes(), csr.sizes());
  EXPECT_EQ(csr.t().layout(), kSparseCsc);
  EXPECT_EQ(coo.to_sparse(kSparseCsr).crow_indices().to_vector<int>(), (std::vector{0, 1, 3}));
  EXPECT_EQ(mv(coo + csr, ones({3})).to_vector<int>(), (std::vector{4, 14}));
  EXPECT_EQ(sparse::mm(csr, ones({3, 1})).to_vector<int>(), (std::vector{2, 7}));
  EXPECT_EQ(zeros({2, 3}, coo.options())._nnz(), 0);
}

TEST(Sparse, HasNoAddress) {
  const Tensor sparse = eye(2).to_sparse();
  EXPECT_THROW(sparse.data_ptr<float>(), NotImplementedError);
  EXPECT_THROW(sparse.strides(), NotImplementedError);
  EXPECT_THROW(sparse.to_vector<float>(), NotImplementedError);
  EXPECT_THROW(eye(2).to(sparse.options()), NotImplementedError);
  EXPECT_THROW(tensor({1, 2}, kSparse), NotImplementedError);
}

}  // namespace
}  // namespace rushlight
