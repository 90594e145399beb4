#pragma once

// Written by tools/fit_coefficients.py. Polynomials start at the constant term.

namespace rushlight::math {

template <class T>
struct SpecialCoefficients;

template <>
struct SpecialCoefficients<float> {
  /// erf(x) = x + x P(x^2) on [-1, 1], to a relative 2^-29.3.
  static constexpr float kErf[] = {0x1.06eba8p-3F,  -0x1.81273ep-2F, 0x1.ce2cfp-4F,
                                   -0x1.b7f858p-6F, 0x1.53ff92p-8F,  -0x1.a3c95cp-11F,
                                   0x1.48edeep-14F};
  /// erf(x) = 1 - e^P(x - 1) on [1, 4], to a relative 2^-26.7.
  static constexpr float kErfFar[] = {-0x1.d97fcp+0F,  -0x1.51c99ep+1F, -0x1.afaecap-1F,
                                      -0x1.53a6a4p-5F, 0x1.423554p-7F,  -0x1.d4b69cp-10F,
                                      0x1.721088p-13F};
  /// (1 + 2 x) e^(x^2) erfc(x) = 1 + u P(u - 1 / 2), with u = x / (x + 3) on [0, 0.79], to a
  /// relative 2^-26.8.
  static constexpr float kErfc[] = {
      0x1.03148cp-1F,  -0x1.8df4d2p+0F, 0x1.5d4088p+1F, -0x1.b0fcd4p+1F, 0x1.79752cp+1F,
      -0x1.86dea4p+0F, 0x1.60238cp-8F,  0x1.49441p-1F,  -0x1.fff888p-3F, -0x1.0cd02cp-2F};
  /// e^(x^2) erfc(x) = u P(u^2), with u = 1 / x on [-0.091, 0.091], to a relative 2^-24.2.
  static constexpr float kErfcxFar[] = {0x1.20dd76p-1F, -0x1.20e4c8p-2F, 0x1.b8057cp-2F,
                                        -0x1.791774p+0F};
  /// erfinv(x) / x = sqrt(pi) / 2 + w P(w - 2), with w = -log(1 - x^2) on [0, 5], to a relative
  /// 2^-27.1.
  static constexpr float kErfinv[] = {0x1.f6c5a2p-3F,  0x1.18190ap-9F,  -0x1.0d07f6p-9F,
                                      0x1.79d37ap-13F, 0x1.2babe8p-16F, -0x1.56ef02p-18F,
                                      0x1.1a8e62p-23F, 0x1.5ebafcp-24F, -0x1.349de6p-27F};
  /// erfinv(x) = 1 / u + P(u - 5 / 16), with 1 / u^2 = -log(1 - x^2) on [0.25, 0.448], to a
  /// relative 2^-27.9.
  static constexpr float kErfinvFar[] = {-0x1.54d2cp-3F,  -0x1.a53628p-5F, 0x1.627166p-1F,
                                         -0x1.166514p+0F, 0x1.be80c4p-1F,  -0x1.0b15b8p+2F,
                                         0x1.552766p+3F};
  /// erfinv(x) = 1 / u + P(u - 1 / 8), with 1 / u^2 = -log(1 - x^2) on [0.098, 0.25], to a relative
  /// 2^-25.3.
  static constexpr float kErfinvTail[] = {-0x1.f757e4p-4F, -0x1.f287dp-2F, 0x1.f8a7e8p+0F,
                                          -0x1.583edep+2F, 0x1.3c1fc8p+4F, -0x1.0d25d6p+6F,
                                          0x1.e1da3cp+6F};
  /// lgamma(2 + x) = (1 - Euler's constant) x + x^2 P(x) on [-0.5, 0.5], to a relative 2^-27.3.
  static constexpr float kLgamma[] = {0x1.4a34cap-2F,  -0x1.13ep-4F,    0x1.51377ap-6F,
                                      -0x1.e40b86p-8F, 0x1.78efa4p-9F,  -0x1.373776p-10F,
                                      0x1.2e514p-11F,  -0x1.07914ep-12F};
  /// lgamma(1 / u) = Stirling's formula + u P(u^2) on [-0.2223, 0.2223], to a relative 2^-31.9.
  static constexpr float kStirling[] = {0x1.555554p-4F, -0x1.6bf4d8p-9F, 0x1.883cfcp-11F};
  /// digamma(x) = (x - its root) P(x - 3 / 2) on [1, 2], to a relative 2^-26.5.
  static constexpr float kDigamma[] = {0x1.e6f0ccp-1F,  -0x1.b1cb68p-2F, 0x1.eca134p-3F,
                                       -0x1.2febcap-3F, 0x1.851f46p-4F,  -0x1.fc5a2cp-5F,
                                       0x1.4d6efcp-5F,  -0x1.a699f8p-6F, 0x1.223d56p-6F,
                                       -0x1.0c12b6p-6F, 0x1.4850a2p-7F};
  /// digamma(1 / u) = -log(u) - u / 2 + u^2 P(u^2) on [-0.25, 0.25], to a relative 2^-31.7.
  static constexpr float kDigammaFar[] = {-0x1.555522p-4F, 0x1.108332p-7F, -0x1.cc704ap-9F};
  /// trigamma(1 / u) = u + u^2 / 2 + u^3 P(u^2) on [-0.25, 0.25], to a relative 2^-28.2.
  static constexpr float kTrigamma[] = {0x1.5554bcp-3F, -0x1.1020ap-5F, 0x1.4efac8p-6F};
  /// Their sum is sqrt(pi) / 2.
  static constexpr float kHalfRootPi[] = {0x1.c5bf8ap-1F, -0x1.c96212p-26F};
  /// Their sum is 1 - Euler's constant.
  static constexpr float kOneLessEuler[] = {0x1.b0ee6p-2F, 0x1.c824f4p-28F};
  /// Their sum is the positive root of digamma.
  static constexpr float kDigammaRoot[] = {0x1.762d86p+0F, 0x1.ab5f2p-27F};
  /// B(n) / n! for n = 2, 4 and so on.
  static constexpr float kBernoulli[] = {0x1.555556p-4F, -0x1.6c16c2p-10F, 0x1.1566acp-15F,
                                         -0x1.bbd77ap-21F, 0x1.66a8f2p-26F};
  /// The Taylor series of eta / m, where eta^2 / 2 = m - log(1 + m).
  static constexpr float kTemme[] = {
      0x1p+0F,         -0x1.555556p-2F,  0x1.555556p-4F,  -0x1.e573acp-7F, 0x1.2f684cp-10F,
      0x1.71de3ap-12F, -0x1.76e07p-13F,  0x1.48c58ap-15F, -0x1.25537p-19F, -0x1.f1b23p-20F,
      0x1.bd6d22p-21F, -0x1.7b5f9ap-23F, 0x1.ccf5cep-28F};
};

template <>
struct SpecialCoefficients<double> {
  /// erf(x) = x + x P(x^2) on [-1, 1], to a relative 2^-56.3.
  static constexpr double kErf[] = {
      0x1.06eba8214db69p-3,  -0x1.812746b0379fdp-2,  0x1.ce2f21a04361p-4,   -0x1.b82ce312ab114p-6,
      0x1.565bcd126eb03p-8,  -0x1.c02db49267ac7p-11, 0x1.f9a334289efeap-14, -0x1.f4d31e13b86f4p-17,
      0x1.b9ed791a90f17p-20, -0x1.5f8e89288ca2ap-23, 0x1.fc0fdaf91b897p-27, -0x1.453261200b184p-30,
      0x1.2600810671331p-34};
  /// erf(x) = 1 - e^P(x - 1) on [1, 6], to a relative 2^-56.7.
  static constexpr double kErfFar[] = {
      -0x1.d97fbf27aa2a1p+0,  -0x1.51c9b0006c229p+1,  -0x1.afabc11a2a7dbp-1,
      -0x1.5477f09a317cap-5,  0x1.48c9d38fe3cfdp-7,   -0x1.033f5b60878bp-9,
      0x1.f1b0919d05174p-13,  0x1.b9289eedf1713p-16,  -0x1.c849e33a9e4f7p-16,
      0x1.446ef4bffafbfp-17,  -0x1.1dd75f8f6750bp-19, 0x1.b49bd10c6e229p-23,
      0x1.f89f0f01022p-25,    -0x1.21112515a8cc9p-25, 0x1.26f141498b79bp-27,
      -0x1.6d957a1aad30dp-30, 0x1.08cae68ccef7dp-33,  -0x1.59ceaeece3c01p-38};
  /// (1 + 2 x) e^(x^2) erfc(x) = 1 + u P(u - 1 / 2), with u = x / (x + 3) on [0, 0.904], to a
  /// relative 2^-56.6.
  static constexpr double kErfc[] = {
      0x1.03148b5f9261dp-1,  -0x1.8df4cdbd61a95p+0, 0x1.5d40a2324c5bfp+1,  -0x1.b0fdddbee4602p+1,
      0x1.79703b4380bf9p+1,  -0x1.86984b2e27da1p+0, 0x1.238721f6d5e43p-7,  0x1.426c15281de71p-1,
      -0x1.2b789981eb82bp-2, -0x1.b58ad6ed743d8p-3, 0x1.b203195d6075ep-3,  0x1.6ac3fd8a72915p-4,
      -0x1.17b87daf8ad9fp-3, -0x1.cbeeeab10a11fp-5, 0x1.69a256dffbd09p-4,  0x1.a01a38b338795p-5,
      -0x1.bfe0769208f8fp-5, -0x1.a1ad719554e18p-5, 0x1.c33bf845279dcp-6,  0x1.79f8d19dc92e5p-5,
      -0x1.9d903692099dep-8, -0x1.e786cb1777024p-6, -0x1.80918dd1a127bp-9, 0x1.0ebde8762ed15p-7};
  /// e^(x^2) erfc(x) = u P(u^2), with u = 1 / x on [-0.036, 0.036], to a relative 2^-56.0.
  static constexpr double kErfcxFar[] = {0x1.20dd750429b6dp-1, -0x1.20dd750429284p-2,
                                         0x1.b14c2f7beb8a7p-2, -0x1.0ecf8942c919p+0,
                                         0x1.d9c479814230ep+1, -0x1.01edcce1b4c5fp+4};
  /// erfinv(x) / x = sqrt(pi) / 2 + w P(w - 2), with w = -log(1 - x^2) on [0, 5], to a relative
  /// 2^-55.7.
  static constexpr double kErfinv[] = {
      0x1.f6c5a21d6c2d8p-3,   0x1.181893b50675bp-9,   -0x1.0d0841ffd57a3p-9,
      0x1.79e97176df0f4p-13,  0x1.2bc5193d21d0bp-16,  -0x1.59252cdf9c8bfp-18,
      0x1.20667fa9493cap-23,  0x1.883ab04b6b0a5p-24,  -0x1.7e702550bbfc6p-27,
      -0x1.e554a0e89ba1ap-31, 0x1.5867c22f45854p-32,  -0x1.53e8ee0f8d659p-37,
      -0x1.96fcba7578e9ep-38, 0x1.997a1a448e431p-41,  0x1.051baf6fe579dp-44,
      -0x1.73bd80198a862p-46, 0x1.838437bbaba9bp-51,  0x1.83ac02f68a88cp-52,
      -0x1.8881738c0885ap-55, -0x1.64f4caded955fp-65, 0x1.e81a43cd5b1c2p-63};
  /// erfinv(x) = 1 / u + P(u - 5 / 16), with 1 / u^2 = -log(1 - x^2) on [0.166, 0.448], to a
  /// relative 2^-56.9.
  static constexpr double kErfinvFar[] = {
      -0x1.54d2bfa1a151fp-3,  -0x1.a53557cde35eep-5,  0x1.626d9664e8514p-1,
      -0x1.16759a64aba1fp+0,  0x1.c9200a9b1e65ep-1,   -0x1.0f59a6fa5a87dp+2,
      0x1.bb81cfeb283d9p+2,   0x1.09ab083b3e6b8p+5,   0x1.3e1ded57f8f2dp+5,
      -0x1.1afe1993362dp+10,  0x1.af9703da9a72ap+9,   0x1.5e5aa877b183dp+14,
      -0x1.d1fbb1cfd42cp+15,  -0x1.5fdc05ffe2857p+18, 0x1.2278b194105edp+21,
      -0x1.09eb29b2bab3bp+17, -0x1.898b9bccc6a55p+25, 0x1.a392bcb703b2cp+27,
      0x1.1d13b56d79439p+28,  -0x1.b614179c0d0bep+32, 0x1.2f44651800f01p+34,
      0x1.d3a06ce9271efp+36,  -0x1.573757696e309p+39, -0x1.d7bbfd298b4c7p+39,
      0x1.4e47a0381646p+43,   -0x1.724438a1c24cep+36, -0x1.0eebfafa27919p+46,
      0x1.296307c6443e3p+45};
  /// erfinv(x) = 1 / u + P(u - 1 / 8), with 1 / u^2 = -log(1 - x^2) on [0.0366, 0.167], to a
  /// relative 2^-54.4.
  static constexpr double kErfinvTail[] = {
      -0x1.f757b92a750a4p-4,  -0x1.f285d809c9a4dp-2,  0x1.f8567f396fc1fp+0,
      -0x1.57b698060d2b7p+2,  0x1.4fb4d5a90c982p+4,   -0x1.9915138a3c804p+6,
      0x1.11d576a3e31cep+9,   -0x1.8700b723bcdbbp+11, 0x1.2509a3d0a2425p+14,
      -0x1.c84ea31f41127p+16, 0x1.7017de0c71p+19,     -0x1.1b3259bc9d539p+22,
      0x1.92b8484c8533ap+24,  -0x1.e62993766624cp+28, 0x1.a5618308ada89p+31,
      0x1.66b9947212a0bp+37,  0x1.d710ba71ad371p+39,  -0x1.1db77a736f305p+46,
      -0x1.fae4e98081436p+49, 0x1.3aa244d3ec94fp+53,  0x1.4cd961114361dp+58,
      0x1.9453e29092508p+60,  -0x1.e5517241b86c9p+64, -0x1.e88b2c58e491cp+68,
      -0x1.602f6d5a4e14bp+71, -0x1.8062f93f8697bp+72};
  /// lgamma(2 + x) = (1 - Euler's constant) x + x^2 P(x) on [-0.5, 0.5], to a relative 2^-58.1.
  static constexpr double kLgamma[] = {
      0x1.4a34cc4a60fa7p-2,  -0x1.13e001a55760ap-4,  0x1.51322ac7d7c43p-6,  -0x1.e404fc218d81bp-8,
      0x1.7add6eaeadfb7p-9,  -0x1.38ac5c2d6da7bp-10, 0x1.0b36af179b24dp-11, -0x1.d3fd4b508d48ep-13,
      0x1.a127e7fdf1d26p-14, -0x1.78de9ea5bd45p-15,  0x1.5805a50f4f0ccp-16, -0x1.3cb35956a18c2p-17,
      0x1.26542c7c265aap-18, -0x1.127cd6bcb565p-19,  0x1.ec9d8e1f27b8cp-21, -0x1.cdb701aa120e9p-22,
      0x1.2db75a09ff346p-22, -0x1.20add3527f17fp-23};
  /// lgamma(1 / u) = Stirling's formula + u P(u^2) on [-0.2223, 0.2223], to a relative 2^-57.3.
  static constexpr double kStirling[] = {
      0x1.5555555555535p-4, -0x1.6c16c16b1c58ep-9,  0x1.a019fd2edce9bp-11, -0x1.38113846a0b5ep-11,
      0x1.b8afea3d3ce1p-11, -0x1.e99871227ba03p-10, 0x1.52c644cd361f1p-8,  -0x1.61344574a78fcp-7};
  /// digamma(x) = (x - its root) P(x - 3 / 2) on [1, 2], to a relative 2^-54.3.
  static constexpr double kDigamma[] = {
      0x1.e6f0cbb873616p-1,  -0x1.b1cb63005ee98p-2,  0x1.eca189b8e718fp-3,  -0x1.2feeeb98a7973p-3,
      0x1.8512e5901d779p-4,  -0x1.fb44202a19a0fp-5,  0x1.4de9aa21c08aap-5,  -0x1.b9f8b11e8623ap-6,
      0x1.25646f5716565p-6,  -0x1.863563903c997p-7,  0x1.03c0f2d2bbf58p-7,  -0x1.5a06af57d817dp-8,
      0x1.cd14cf062c91ap-9,  -0x1.336d2b2761f0ep-9,  0x1.9a6dd7a21eef7p-10, -0x1.0fb93dcf253bbp-10,
      0x1.64e2cd74ecb14p-11, -0x1.fd48b71ff8925p-12, 0x1.71b12f6bdf199p-12, -0x1.309e151cc7c0fp-13,
      0x1.aad7067347a27p-15, -0x1.750ebcb929f0ap-13, 0x1.3b9d31e3765ebp-13};
  /// digamma(1 / u) = -log(u) - u / 2 + u^2 P(u^2) on [-0.25, 0.25], to a relative 2^-61.9.
  static constexpr double kDigammaFar[] = {
      -0x1.55555555554d7p-4, 0x1.1111111064325p-7, -0x1.04103faca49a8p-8, 0x1.1110629216e16p-8,
      -0x1.f047a92a35a77p-8, 0x1.57101663b1a2dp-6, -0x1.408d175992bbdp-4, 0x1.4f56e57c4af96p-2,
      -0x1.276f5756d0c74p+0, 0x1.1d720fe8b1012p+1};
  /// trigamma(1 / u) = u + u^2 / 2 + u^3 P(u^2) on [-0.25, 0.25], to a relative 2^-56.9.
  static constexpr double kTrigamma[] = {
      0x1.55555555552aap-3, -0x1.1111110efb841p-5, 0x1.86185cf814b0bp-6, -0x1.110fd208898d6p-5,
      0x1.361a9d4f724bap-4, -0x1.009b7f9c5c3acp-2, 0x1.145bddb720a25p+0, -0x1.408200fd1eb83p+2,
      0x1.2eeedf31d8decp+4, -0x1.3350141a89c7bp+5};
  /// Their sum is sqrt(pi) / 2.
  static constexpr double kHalfRootPi[] = {0x1.c5bf891b4ef6bp-1, -0x1.618f13eb7ca89p-55};
  /// Their sum is 1 - Euler's constant.
  static constexpr double kOneLessEuler[] = {0x1.b0ee6072093cep-2, 0x1.6cb90701fbfabp-58};
  /// Their sum is the positive root of digamma.
  static constexpr double kDigammaRoot[] = {0x1.762d86356be3fp+0, 0x1.b86a722197829p-54};
  /// B(n) / n! for n = 2, 4 and so on.
  static constexpr double kBernoulli[] = {
      0x1.5555555555555p-4,  -0x1.6c16c16c16c17p-10, 0x1.1566abc011567p-15, -0x1.bbd779334ef0bp-21,
      0x1.66a8f2bf70ebep-26, -0x1.22805d644267fp-31, 0x1.d6db2c4e09162p-37, -0x1.7da4e1f79955cp-42,
      0x1.355871d652e9ep-47, -0x1.f57d968caacf1p-53};
  /// The Taylor series of eta / m, where eta^2 / 2 = m - log(1 + m).
  static constexpr double kTemme[] = {0x1p+0,
                                      -0x1.5555555555555p-2,
                                      0x1.5555555555555p-4,
                                      -0x1.e573ac901e574p-7,
                                      0x1.2f684bda12f68p-10,
                                      0x1.71de3a556c734p-12,
                                      -0x1.76e06fec7273bp-13,
                                      0x1.48c5892f7cd83p-15,
                                      -0x1.255370652afc1p-19,
                                      -0x1.f1b22f594c6b5p-20,
                                      0x1.bd6d21e4b4109p-21,
                                      -0x1.7b5f9a2d0465cp-23,
                                      0x1.ccf5ceb7f0d9fp-28,
                                      0x1.6097d55c37c1cp-27,
                                      -0x1.2d2197c7a2faap-28,
                                      0x1.f6e66d24d5c8ap-31,
                                      -0x1.c0d9b6edf2b0bp-36,
                                      -0x1.0070a87340428p-34,
                                      0x1.ac9475c463659p-36,
                                      -0x1.61ca701fd754ap-38,
                                      0x1.ef98008f5eec2p-44,
                                      0x1.7ba0759769d7cp-42,
                                      -0x1.3989bebb193cp-43,
                                      0x1.0104fc4369a3cp-45,
                                      -0x1.283fe7950ad7bp-51,
                                      -0x1.1ca914d71a27cp-49,
                                      0x1.d2e7d5ca48b9p-51,
                                      -0x1.7cfbcf3db9bfcp-53,
                                      0x1.75713641cd216p-59,
                                      0x1.af2c06678a063p-57,
                                      -0x1.5ff773ccd8f52p-58};
};

}  // namespace rushlight::math
