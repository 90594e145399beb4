#pragma once

// Written by tools/fit_coefficients.py. Polynomials start at the constant term.

#include <cstdint>

namespace rushlight::math {

template <class T>
struct Coefficients;

template <>
struct Coefficients<float> {
  /// expm1(x) = x + x^2 P(x) on [-0.347, 0.347], to a relative 2^-26.1.
  static constexpr float kExpm1[] = {0x1.fffffep-2F, 0x1.5554aep-3F, 0x1.555724p-5F, 0x1.1228fp-7F,
                                     0x1.6b6374p-10F};
  /// sinh(x) = x + x^3 P(x^2) on [-0.347, 0.347], to a relative 2^-34.1.
  static constexpr float kSinh[] = {0x1.555556p-3F, 0x1.110fep-7F, 0x1.a293a4p-13F};
  /// cosh(x) = 1 + x^2 P(x^2) on [-0.347, 0.347], to a relative 2^-33.2.
  static constexpr float kCosh[] = {0x1p-1F, 0x1.5554e4p-5F, 0x1.6d516cp-10F};
  /// tanh(x) = x + x^3 P(x^2) on [-0.625, 0.625], to a relative 2^-27.7.
  static constexpr float kTanh[] = {-0x1.555532p-2F, 0x1.1106fep-3F, -0x1.b8378p-5F, 0x1.52095ep-6F,
                                    -0x1.7567ecp-8F};
  /// log1p(x) = x + x^2 P(x) on [-0.293, 0.415], to a relative 2^-27.7.
  static constexpr float kLog1p[] = {-0x1.fffff8p-2F, 0x1.555558p-2F,  -0x1.000436p-2F,
                                     0x1.99a00ap-3F,  -0x1.542182p-3F, 0x1.22b9c2p-3F,
                                     -0x1.0fb0fcp-3F, 0x1.06b0c2p-3F,  -0x1.31ff8ep-4F};
  /// atanh(x) = x + x^3 / 3 + x^5 P(x^2) on [-0.172, 0.172], to a relative 2^-36.7.
  static constexpr float kAtanhTail[] = {0x1.999a04p-3F, 0x1.24510ap-3F, 0x1.dfe2c8p-4F};
  /// sin(x) = x + x^3 P(x^2) on [-0.8, 0.8], to a relative 2^-27.6.
  static constexpr float kSin[] = {-0x1.555542p-3F, 0x1.110622p-7F, -0x1.98eb98p-13F};
  /// cos(x) = 1 + x^2 P(x^2) on [-0.8, 0.8], to a relative 2^-32.6.
  static constexpr float kCos[] = {-0x1p-1F, 0x1.555548p-5F, -0x1.6c0b08p-10F, 0x1.999a6cp-16F};
  /// asin(x) = x + x^3 P(x^2) on [-0.5, 0.5], to a relative 2^-27.6.
  static constexpr float kAsin[] = {0x1.5555c8p-3F, 0x1.330246p-4F, 0x1.747212p-5F, 0x1.8caecep-6F,
                                    0x1.58f46p-5F};
  /// atan(x) = x + x^3 P(x^2) on [-1, 1], to a relative 2^-28.2.
  static constexpr float kAtan[] = {-0x1.55553ap-2F, 0x1.9991p-3F,    -0x1.24177ap-3F,
                                    0x1.c0317ep-4F,  -0x1.5709bap-4F, 0x1.d6de14p-5F,
                                    -0x1.f722e6p-6F, 0x1.5d871ap-7F,  -0x1.c7dc84p-10F};
  /// Their sum is log(2). The first times any exponent is exact.
  static constexpr float kLn2[] = {0x1.62e4p-1F, 0x1.7f7d1cp-20F};
  /// Their sum is 1 / log(2).
  static constexpr float kLog2E[] = {0x1.715476p+0F, 0x1.4ae0cp-26F};
  /// Their sum is 1 / log(10).
  static constexpr float kLog10E[] = {0x1.bcb7b2p-2F, -0x1.5b235ep-27F};
  /// Their sum is 1 / 3.
  static constexpr float kThird[] = {0x1.555556p-2F, -0x1.555556p-27F};
  /// Their sum is pi / 2.
  static constexpr float kHalfPi[] = {0x1.921fb6p+0F, -0x1.777a5cp-25F, -0x1.ee59dap-50F};
  /// 8 zeros, and then the bits of 2 / pi.
  static constexpr std::uint32_t kTwoOverPiBits[] = {0x00A2F983, 0x6E4E4415, 0x29FC2757, 0xD1F534DD,
                                                     0xC0DB6295, 0x993C4390, 0x41FE5163};
};

template <>
struct Coefficients<double> {
  /// expm1(x) = x + x^2 P(x) on [-0.347, 0.347], to a relative 2^-61.5.
  static constexpr double kExpm1[] = {0x1p-1,
                                      0x1.5555555555559p-3,
                                      0x1.555555555554cp-5,
                                      0x1.111111110f648p-7,
                                      0x1.6c16c16c1b32cp-10,
                                      0x1.a01a01b00c7b3p-13,
                                      0x1.a01a018b46dd3p-16,
                                      0x1.71ddf7f0971ddp-19,
                                      0x1.27e519692a814p-22,
                                      0x1.af5f6e7e7e8fdp-26,
                                      0x1.1f10866323229p-29};
  /// sinh(x) = x + x^3 P(x^2) on [-0.347, 0.347], to a relative 2^-61.7.
  static constexpr double kSinh[] = {0x1.5555555555559p-3, 0x1.111111110f643p-7,
                                     0x1.a01a01b00f7a2p-13, 0x1.71ddf7e79c03dp-19,
                                     0x1.af5f7f9cf1ceap-26};
  /// cosh(x) = 1 + x^2 P(x^2) on [-0.347, 0.347], to a relative 2^-58.0.
  static constexpr double kCosh[] = {0x1.000000000000cp-1, 0x1.555555554fep-5,
                                     0x1.6c16c1860b514p-10, 0x1.a01995a67e994p-16,
                                     0x1.28b11139492a9p-22};
  /// tanh(x) = x + x^3 P(x^2) on [-0.625, 0.625], to a relative 2^-56.3.
  static constexpr double kTanh[] = {
      -0x1.55555555554f9p-2,  0x1.111111110a79dp-3,  -0x1.ba1ba1b4d37dep-5,  0x1.664f4772eeaap-6,
      -0x1.226e157319413p-7,  0x1.d6cf12fb7eabfp-9,  -0x1.7d67dd1e84383p-10, 0x1.3361643c7a234p-11,
      -0x1.df32372eccf59p-13, 0x1.4345fb3785c34p-14, -0x1.0d1ca4041bdf4p-16};
  /// atanh(x) = x + x^3 P(x^2) on [-0.172, 0.172], to a relative 2^-59.4.
  static constexpr double kAtanh[] = {
      0x1.5555555555596p-2, 0x1.999999997eba2p-3, 0x1.24924942ec8bcp-3, 0x1.c71c513c02018p-4,
      0x1.746669bd7786cp-4, 0x1.399d50c4bf3ap-4,  0x1.2f32fc1f756e3p-4};
  /// atanh(x) = x + x^3 / 3 + x^5 P(x^2) on [-0.172, 0.172], to a relative 2^-66.1.
  static constexpr double kAtanhTail[] = {
      0x1.9999999999b53p-3, 0x1.24924924540e1p-3, 0x1.c71c723266bd4p-4, 0x1.745ce83d4a435p-4,
      0x1.3b1f361444e9p-4,  0x1.0f794ca96c698p-4, 0x1.0e7f4198be19p-4};
  /// sin(x) = x + x^3 P(x^2) on [-0.8, 0.8], to a relative 2^-57.5.
  static constexpr double kSin[] = {-0x1.5555555555545p-3,  0x1.111111110f27fp-7,
                                    -0x1.a01a019b519e8p-13, 0x1.71de34d0b17fcp-19,
                                    -0x1.ae5de315a4246p-26, 0x1.5d6ce62d9b2f9p-33};
  /// cos(x) = 1 + x^2 P(x^2) on [-0.8, 0.8], to a relative 2^-63.3.
  static constexpr double kCos[] = {-0x1p-1,
                                    0x1.5555555555547p-5,
                                    -0x1.6c16c16c147ebp-10,
                                    0x1.a01a019bcb601p-16,
                                    -0x1.27e4f76860c9fp-22,
                                    0x1.1ee980b81864fp-29,
                                    -0x1.8f783bbc2edb2p-37};
  /// asin(x) = x + x^3 P(x^2) on [-0.5, 0.5], to a relative 2^-59.8.
  static constexpr double kAsin[] = {
      0x1.5555555555576p-3, 0x1.333333332e3cdp-4, 0x1.6db6db71f042dp-5, 0x1.f1c71aa268624p-6,
      0x1.6e8bdd59f3cecp-6, 0x1.1c4a0c33dcb7ep-6, 0x1.ca1cec27f0751p-7, 0x1.759b222ddbf0ep-7,
      0x1.60c37c53569f8p-7, 0x1.ed16b9d7001d8p-9, 0x1.61736be6b58eap-6, -0x1.54f2adff088c8p-6,
      0x1.0a5498ba841ap-5};
  /// atan(x) = x + x^3 P(x^2) on [-1, 1], to a relative 2^-57.3.
  static constexpr double kAtan[] = {
      -0x1.555555555551dp-2, 0x1.9999999994b2ap-3,  -0x1.249249235b8ddp-3,  0x1.c71c7177f1d86p-4,
      -0x1.745d112838a0ep-4, 0x1.3b1360a94707cp-4,  -0x1.110e21d2aa6f8p-4,  0x1.e1b97f3da4f64p-5,
      -0x1.ae55096997cb9p-5, 0x1.82bb6365a8f4dp-5,  -0x1.5952abd1e9b9ep-5,  0x1.2b8aa9f506f5cp-5,
      -0x1.e7f86ec5a95ebp-6, 0x1.65cb8622058a2p-6,  -0x1.c2ff51fdfd16cp-7,  0x1.d14dfd9d85a16p-8,
      -0x1.73a83b984ef2fp-9, 0x1.aac07ebff3d86p-11, -0x1.37417a0ff51ecp-13, 0x1.af3c2a9a965ccp-17};
  /// Their sum is log(2). The first times any exponent is exact.
  static constexpr double kLn2[] = {0x1.62e42fefa4p-1, -0x1.8432a1b0e2634p-43};
  /// Their sum is 1 / log(2).
  static constexpr double kLog2E[] = {0x1.71547652b82fep+0, 0x1.777d0ffda0d24p-56};
  /// Their sum is 1 / log(10).
  static constexpr double kLog10E[] = {0x1.bcb7b1526e50ep-2, 0x1.95355baaafad3p-57};
  /// Their sum is 1 / 3.
  static constexpr double kThird[] = {0x1.5555555555555p-2, 0x1.5555555555555p-56};
  /// Their sum is pi / 2.
  static constexpr double kHalfPi[] = {0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54,
                                       -0x1.f1976b7ed8fbcp-110};
  /// 16 zeros, and then the bits of 2 / pi.
  static constexpr std::uint64_t kTwoOverPiBits[] = {
      0x0000A2F9836E4E44, 0x1529FC2757D1F534, 0xDDC0DB6295993C43, 0x9041FE5163ABDEBB,
      0xC561B7246E3A424D, 0xD2E006492EEA09D1, 0x921CFE1DEB1CB129, 0xA73EE88235F52EBB,
      0x4484E99C7026B45F, 0x7E413991D6398353, 0x39F49C845F8BBDF9, 0x283B1FF897FFDE05,
      0x980FEF2F118B5A0A, 0x6D1F6D367ECF27CB, 0x09B74F463F669E5F, 0xEA2D7527BAC7EBE5,
      0xF17B3D0739F78A52, 0x92EA6BFB5FB11F8D, 0x5D0856033046FC7B};
};

}  // namespace rushlight::math
