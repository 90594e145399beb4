#pragma once

// Written by tools/fit_coefficients.py. Polynomials start at the constant term.

namespace rushlight::math {

template <class T>
struct ActivationCoefficients;

template <>
struct ActivationCoefficients<float> {
  /// (x + 4) e^(x^2 / 2) ndtr(-x) = P(u - 1 / 2), with u = x / (x + 4) on [0, 0.79], to a relative
  /// 2^-25.5.
  static constexpr float kNormalTail[] = {
      0x1.82b4bcp-1F,  -0x1.373e38p+0F, 0x1.8c6d9p+0F,  -0x1.7e003ap+0F, 0x1.eed64ap-1F,
      -0x1.ed0296p-3F, -0x1.cc83a2p-3F, 0x1.9a5d96p-3F, 0x1.72b3b2p-5F,  -0x1.15372ap-4F};
  /// Their sum is 0.044715 sqrt(8 / pi).
  static constexpr float kGateScale[] = {0x1.2444f2p-4F, 0x1.49b16ap-29F};
  /// Their sum is 1 / 0.044715, and the first is a multiple of 2^-15.
  static constexpr float kGateOffset[] = {0x1.65d26p+4F, -0x1.226128p-20F};
};

template <>
struct ActivationCoefficients<double> {
  /// (x + 4) e^(x^2 / 2) ndtr(-x) = P(u - 1 / 2), with u = x / (x + 4) on [0, 0.907], to a relative
  /// 2^-52.9.
  static constexpr double kNormalTail[] = {
      0x1.82b4bb8c94dcep-1, -0x1.373e3a893c27dp+0, 0x1.8c6dbf2cfc2bfp+0,  -0x1.7dff2bff6987ep+0,
      0x1.eec4cc3e49843p-1, -0x1.ee2760ff9b8d7p-3, -0x1.c81719cebade1p-3, 0x1.ab825eb4f9e59p-3,
      0x1.17a4a88b11029p-5, -0x1.e4a3e676e982cp-4, -0x1.001314e5f90c5p-9, 0x1.26cc2aee9e379p-4,
      0x1.7fd4726718b1ap-9, -0x1.8ce7c9f7aa266p-5, -0x1.4f2feba2e4d77p-7, 0x1.0f84c8dc68c0cp-5,
      0x1.187d03602f84bp-6, -0x1.370fbe4f3bdecp-6, -0x1.37c184b5d4becp-6, 0x1.26984ae96d33cp-8,
      0x1.776ee177d3f2ap-7, 0x1.da279a01947ebp-9};
  /// Their sum is 0.044715 sqrt(8 / pi).
  static constexpr double kGateScale[] = {0x1.2444f2a4d8b4bp-4, -0x1.6c843a29d1c7p-61};
  /// Their sum is 1 / 0.044715, and the first is a multiple of 2^-15.
  static constexpr double kGateOffset[] = {0x1.65d26p+4, -0x1.226127e02b0dap-20};
};

}  // namespace rushlight::math
