#pragma once

// Written by tools/fit_coefficients.py. Polynomials start at the constant term.

namespace rushlight::math {

template <class T>
struct BesselCoefficients;

template <>
struct BesselCoefficients<float> {
  /// I0(x) = 1 + x^2 P(x^2) on [-9, 9], to a relative 2^-27.9.
  static constexpr float kI0[] = {
      0x1.fffffep-3F,  0x1.00001p-6F,  0x1.c71b28p-12F, 0x1.c728c4p-18F, 0x1.230564p-24F,
      0x1.04702ep-31F, 0x1.46b36p-39F, 0x1.86e094p-47F, 0x1.f0ce36p-57F, 0x1.74b25ap-63F};
  /// I0(1 / u) = e^(1 / u) sqrt(u) P(u - 1 / 16) on [0, 0.1112], to a relative 2^-25.2.
  static constexpr float kI0Far[] = {0x1.9bd428p-2F, 0x1.b879a6p-5F, 0x1.1dd97ap-5F, 0x1.742a46p-5F,
                                     0x1.591fcep-4F, 0x1.9ff97ep-2F, 0x1.f1a4cp+1F};
  /// J0(x) = 1 + x^2 P(x^2) on [-2, 2], to a relative 2^-28.8.
  static constexpr float kJ0[] = {-0x1.fffffep-3F, 0x1.ffff96p-7F, -0x1.c70e22p-12F,
                                  0x1.c567eep-18F, -0x1.0b4fd2p-24F};
  /// Y0(x) = 2 / pi log(x) J0(x) + P(x^2) on [-2, 2], to a relative 2^-27.5.
  static constexpr float kY0[] = {-0x1.2e4d6ap-4F, 0x1.6bbcb2p-3F,  -0x1.075ad8p-6F,
                                  0x1.1a5808p-11F, -0x1.3d54ep-17F, 0x1.976878p-24F};
  /// K0(x) = -log(x) I0(x) + P(x^2) on [-1, 1], to a relative 2^-27.5.
  static constexpr float kK0[] = {0x1.dadb02p-4F,  0x1.1dadacp-2F, 0x1.9daf2ep-6F,
                                  0x1.bb2146p-11F, 0x1.085bep-16F, -0x1.3679d2p-23F};
  /// K0(z) = e^-z / sqrt(z) P(u - 1 / 4), with u = 1 / (z + 1) on [0, 0.5], to a relative 2^-25.8.
  static constexpr float kK0Decay[] = {
      0x1.356418p+0F,  -0x1.a932e2p-3F, -0x1.287ce8p-3F, -0x1.334584p-3F, -0x1.2ce6fep-3F,
      -0x1.55f04ep-3F, -0x1.7152dp-3F,  -0x1.a3ca06p-3F, -0x1.05dfd2p-2F, -0x1.9a1088p-2F};
  /// |J0(z) + i Y0(z)| = 1 / sqrt(z) P(u - 3 / 16), with u = 1 / (z + 1) on [0, 0.348], to a
  /// relative 2^-24.7.
  static constexpr float kH0Modulus[] = {0x1.97411ep-1F,  -0x1.f06e0ep-6F, -0x1.d1636ep-4F,
                                         -0x1.f8d4e6p-4F, -0x1.36182p-5F,  -0x1.a31c44p-4F,
                                         -0x1.cf078p-3F,  0x1.4cb7c8p-3F,  0x1.3a8662p-1F};
  /// Its phase is z - pi / 4 + u P(u - 3 / 16) on [0, 0.348], to a relative 2^-29.5.
  static constexpr float kH0Phase[] = {-0x1.3373a2p-3F, -0x1.219aecp-3F, -0x1.282eeep-5F,
                                       -0x1.65a79ep-7F, -0x1.3c3c8cp-3F, 0x1.c3447ap-5F,
                                       0x1.00b1cap-3F,  -0x1.704dep-1F};
  /// I1(x) = x / 2 + x^3 P(x^2) on [-9, 9], to a relative 2^-30.3.
  static constexpr float kI1[] = {
      0x1p-4F,         0x1.555558p-9F,  0x1.c71c22p-15F, 0x1.6c1a34p-21F, 0x1.843626p-28F,
      0x1.28d872p-35F, 0x1.4ae856p-43F, 0x1.4e4bd6p-51F, 0x1.e702a2p-61F, 0x1.fe25ep-68F};
  /// I1(1 / u) = e^(1 / u) sqrt(u) P(u - 1 / 16) on [0, 0.1112], to a relative 2^-26.8.
  static constexpr float kI1Far[] = {0x1.8ebe78p-2F,  -0x1.3f796p-3F,  -0x1.cbb2fcp-5F,
                                     -0x1.f884c8p-5F, -0x1.01f408p-3F, -0x1.99598p-2F,
                                     -0x1.800f72p-1F};
  /// J1(x) = x / 2 + x^3 P(x^2) on [-2, 2], to a relative 2^-31.6.
  static constexpr float kJ1[] = {-0x1p-4F, 0x1.55554ap-9F, -0x1.c7177ap-15F, 0x1.6b558cp-21F,
                                  -0x1.6ba6d2p-28F};
  /// Y1(x) = 2 / pi (log(x) J1(x) - 1 / x) + x P(x^2) on [-2, 2], to a relative 2^-28.5.
  static constexpr float kY1[] = {-0x1.918662p-3F, 0x1.bd397ep-5F,   -0x1.835c02p-9F,
                                  0x1.2c8054p-14F, -0x1.0a2c46p-20F, 0x1.217022p-27F};
  /// K1(x) = log(x) I1(x) + 1 / x + x P(x^2) on [-1, 1], to a relative 2^-30.8.
  static constexpr float kK1[] = {-0x1.3b5b6p-2F,   -0x1.5dadb8p-4F,  -0x1.3038ccp-8F,
                                  -0x1.d90364p-14F, -0x1.6a3dd2p-20F, -0x1.65c698p-24F};
  /// K1(z) = e^-z / sqrt(z) P(u - 1 / 4), with u = 1 / (z + 1) on [0, 0.5], to a relative 2^-25.4.
  static constexpr float kK1Decay[] = {
      0x1.65a26p+0F, 0x1.6b98e6p-1F, 0x1.659632p-1F, 0x1.9e098cp-1F, 0x1.e43862p-1F,
      0x1.27934p+0F, 0x1.61d8b6p+0F, 0x1.b9fb54p+0F, 0x1.63d838p+1F, 0x1.c92592p+1F};
  /// |J1(z) + i Y1(z)| = 1 / sqrt(z) P(u - 3 / 16), with u = 1 / (z + 1) on [0, 0.348], to a
  /// relative 2^-24.7.
  static constexpr float kH1Modulus[] = {0x1.9c6834p-1F, 0x1.877322p-4F, 0x1.885c2p-2F,
                                         0x1.1ad9f2p-1F, 0x1.e4b0dap-2F, 0x1.0f9f54p-1F,
                                         0x1.8b4278p-1F, 0x1.9eb994p-2F, -0x1.60ed74p-4F};
  /// Its phase is z - pi / 4 + u P(u - 3 / 16) on [0, 0.348], to a relative 2^-29.6.
  static constexpr float kH1Phase[] = {0x1.cea3d4p-2F,  0x1.c17116p-2F, 0x1.074476p-3F,
                                       -0x1.27b02ap-3F, 0x1.ddc3fcp-7F, -0x1.09bcdcp-3F,
                                       -0x1.3c8a6cp-2F, 0x1.b87f6cp-1F};
};

template <>
struct BesselCoefficients<double> {
  /// I0(x) = 1 + x^2 P(x^2) on [-9, 9], to a relative 2^-60.1.
  static constexpr double kI0[] = {0x1p-2,
                                   0x1.0000000000001p-6,
                                   0x1.c71c71c71c6d7p-12,
                                   0x1.c71c71c71ce75p-18,
                                   0x1.23456789a5293p-24,
                                   0x1.02e85c090e6c5p-31,
                                   0x1.522a43eb9106ap-39,
                                   0x1.522a44a4d001ap-47,
                                   0x1.0b312aa82a966p-55,
                                   0x1.56020cabba5d3p-64,
                                   0x1.69c444d79ed4bp-73,
                                   0x1.41d076a2b11d9p-82,
                                   0x1.e449c71b18dd2p-92,
                                   0x1.4af61d6507c7ep-101,
                                   0x1.1e883aeba1edp-111,
                                   0x1.34248952f6954p-120};
  /// I0(1 / u) = e^(1 / u) sqrt(u) P(u - 1 / 16) on [0, 0.1112], to a relative 2^-53.8.
  static constexpr double kI0Far[] = {
      0x1.9bd428ad249a5p-2,   0x1.b87969bb93b2dp-5,   0x1.1daa72b5cba0ap-5,
      0x1.75e5ee740facap-5,   0x1.8e513bdef42cp-4,    0x1.3f499d6ebf80ap-2,
      0x1.7d0dc0d0d873fp+0,   0x1.51d372edee206p+3,   0x1.72608cb4dab92p+6,
      0x1.02e9b1682d44dp+9,   -0x1.d3a20ba2ee3fbp+12, -0x1.c9504f4158463p+17,
      -0x1.649f28c6a6c27p+20, 0x1.f0d9469f1f2cp+24,   0x1.d7b4fb54aacc1p+28,
      -0x1.85f72dae2230fp+31, -0x1.51d2c85cba286p+36, 0x1.67fb3c0900682p+37,
      0x1.445675ce75f05p+43,  0x1.581415354082bp+42,  -0x1.5e15803f44753p+49,
      -0x1.68134591876ccp+50, 0x1.cfd66e0343fcp+53};
  /// J0(x) = 1 + x^2 P(x^2) on [-2, 2], to a relative 2^-61.0.
  static constexpr double kJ0[] = {-0x1p-2,
                                   0x1.ffffffffffffp-7,
                                   -0x1.c71c71c71bd58p-12,
                                   0x1.c71c71c6d1727p-18,
                                   -0x1.23456776bb297p-24,
                                   0x1.02e8566eff3acp-31,
                                   -0x1.52284180dbadbp-39,
                                   0x1.51bbca7b60d62p-47,
                                   -0x1.fc2fb595d681fp-56};
  /// Y0(x) = 2 / pi log(x) J0(x) + P(x^2) on [-2, 2], to a relative 2^-56.1.
  static constexpr double kY0[] = {
      -0x1.2e4d699cbd01fp-4,  0x1.6bbcb4103428ap-3,  -0x1.075b1bbf413d7p-6,  0x1.1a6206b7baff6p-11,
      -0x1.3e997942551edp-17, 0x1.bce4a60ec433fp-24, -0x1.a6ee78937e1e2p-31, 0x1.23931158a3aaep-38,
      -0x1.30c387bd8d46p-46,  0x1.dfa28004e6648p-55};
  /// K0(x) = -log(x) I0(x) + P(x^2) on [-1, 1], to a relative 2^-60.2.
  static constexpr double kK0[] = {
      0x1.dadb014541eb2p-4,  0x1.1dadb014541ecp-2,  0x1.9dadb014540bdp-6,  0x1.bb90e85e00cb8p-11,
      0x1.f474767ee3d9cp-17, 0x1.5d6b2381cbf9ep-23, 0x1.4c1eee1b5affap-30, 0x1.d5ac624ee9898p-38,
      -0x1.0367b6cf5af7p-44, 0x1.44e7cb39d2feap-46};
  /// K0(z) = e^-z / sqrt(z) P(u - 1 / 4), with u = 1 / (z + 1) on [0, 0.5], to a relative 2^-54.3.
  static constexpr double kK0Decay[] = {
      0x1.356417a9f2ee9p+0,  -0x1.a932e00d7033ap-3, -0x1.287ae72aac7e5p-3, -0x1.334777d998d55p-3,
      -0x1.2d4432412077p-3,  -0x1.55615cf6568b1p-3, -0x1.6d1e8994882afp-3, -0x1.b49009a95bdb8p-3,
      -0x1.e1fec70cb2297p-3, -0x1.2dfa9e8b9cb2bp-2, -0x1.4cf762c5f92cdp-2, -0x1.bab82a3eb249bp-2,
      -0x1.d18e964e5b748p-2, -0x1.5b459ec5ee454p-1, -0x1.4e1da89f3a069p-1, -0x1.0284952dd4b46p+0,
      -0x1.b486b01c35c5dp-3, -0x1.168e4998d1e1fp+2, -0x1.0db978fbd77d8p+2, 0x1.d774777fe660bp+3,
      0x1.e83399f8c9297p+3,  -0x1.be82d124484dep+6, 0x1.2ba2d8927b0a8p+6};
  /// |J0(z) + i Y0(z)| = 1 / sqrt(z) P(u - 3 / 16), with u = 1 / (z + 1) on [0, 0.348], to a
  /// relative 2^-54.5.
  static constexpr double kH0Modulus[] = {
      0x1.97411d009ff57p-1,  -0x1.f06dc27a9fe8ep-6,  -0x1.d1563920fc7ccp-4,  -0x1.f8ebedb3700eap-4,
      -0x1.422f086ab2785p-5, -0x1.9c87943a29d84p-4,  -0x1.479aca15ab0adp-3,  0x1.0ef3a93a3d3d7p-3,
      -0x1.bde1ee17f32a6p-2, 0x1.48ec11822b1b6p-7,   0x1.19a670c36bafcp+0,   -0x1.440045d2c6e62p+2,
      0x1.8009141cc5d83p+3,  -0x1.3f5cad46ae845p+4,  -0x1.dfd2b156ecadbp+1,  0x1.a3526b1cb01cdp+7,
      -0x1.fa32a59aed36dp+8, -0x1.47d3a6c29c731p+10, -0x1.84fbc205e4ff6p+12, 0x1.5a835868bc611p+16,
      0x1.62fa24e5a6404p+14, -0x1.46ff2c32419aep+20, 0x1.181cf606a8f08p+19,  0x1.9aa633b03e7bbp+22};
  /// Its phase is z - pi / 4 + u P(u - 3 / 16) on [0, 0.348], to a relative 2^-58.4.
  static constexpr double kH0Phase[] = {
      -0x1.3373a13320714p-3, -0x1.219add2fd400fp-3,  -0x1.283afd773454ep-5, -0x1.66b74620ae565p-7,
      -0x1.39e77cbd9a4e3p-3, 0x1.d246954b68994p-5,   0x1.a6b2947243e76p-5,  -0x1.68db8081b91cdp-1,
      0x1.88b9171885acep+0,  -0x1.0df71967723e5p+1,  -0x1.4b29ef54cef67p+0, 0x1.115738c2a4dfap+4,
      -0x1.f70c205db4d1ep+5, 0x1.32bb20345b0cp+7,    -0x1.a8ea7f21bcb96p+7, -0x1.bc7a55d98fb6p+7,
      0x1.b63dc2b03f31p+10,  -0x1.50db8a7817171p+12, 0x1.74a78b6f93028p+15, -0x1.d60034da76b36p+17,
      0x1.4c176857212e4p+16, 0x1.2545ae8b2542p+21,   -0x1.2913d8966765ap+22};
  /// I1(x) = x / 2 + x^3 P(x^2) on [-9, 9], to a relative 2^-62.1.
  static constexpr double kI1[] = {0x1p-4,
                                   0x1.5555555555556p-9,
                                   0x1.c71c71c71c6f5p-15,
                                   0x1.6c16c16c16fbap-21,
                                   0x1.845c8a0cdf39fp-28,
                                   0x1.27e4fb77e7735p-35,
                                   0x1.522a43ee834bfp-43,
                                   0x1.2c975950198fdp-51,
                                   0x1.ab81e096cde1fp-60,
                                   0x1.f177339b05efdp-69,
                                   0x1.e25c6a0644eddp-78,
                                   0x1.8c0a98d6537b5p-87,
                                   0x1.14eb6af811374p-96,
                                   0x1.5fd800c4f967p-106,
                                   0x1.230f834deddd6p-116,
                                   0x1.1e1c3ca4d7fb6p-125};
  /// I1(1 / u) = e^(1 / u) sqrt(u) P(u - 1 / 16) on [0, 0.1112], to a relative 2^-55.6.
  static constexpr double kI1Far[] = {
      0x1.8ebe783a8403p-2,   -0x1.3f796198ee60ep-3,  -0x1.cbc54df1f01a6p-5,  -0x1.f89c2309b2d2p-5,
      -0x1.ec8e0fef7cfa4p-4, -0x1.76136f6ce17c9p-2,  -0x1.ad8dcd56e28acp+0,  -0x1.728234bfe2216p+3,
      -0x1.9181dad8fa5f9p+6, -0x1.2071766e2f447p+9,  0x1.ce2ba125f5221p+12,  0x1.dc275cc91d89bp+17,
      0x1.996eff926633p+20,  -0x1.e480ad79097fcp+24, -0x1.07dc4c27354abp+29, 0x1.29ec8c975702ep+31,
      0x1.7d001f9e026c5p+36, 0x1.d30e4edeae4b2p+35,  -0x1.642c1c58b0259p+43, -0x1.81aafa23ef419p+45,
      0x1.383c46da56704p+49, 0x1.2f76e55ec4fb8p+52,  0x1.2f59ecf6d95c8p+52};
  /// J1(x) = x / 2 + x^3 P(x^2) on [-2, 2], to a relative 2^-64.9.
  static constexpr double kJ1[] = {-0x1p-4,
                                   0x1.5555555555553p-9,
                                   -0x1.c71c71c71c427p-15,
                                   0x1.6c16c16bff3bfp-21,
                                   -0x1.845c8a00a23cfp-28,
                                   0x1.27e4f7bc91f93p-35,
                                   -0x1.5228e44717b07p-43,
                                   0x1.2c4a09ccdf408p-51,
                                   -0x1.98c9455947246p-60};
  /// Y1(x) = 2 / pi (log(x) J1(x) - 1 / x) + x P(x^2) on [-2, 2], to a relative 2^-58.8.
  static constexpr double kY1[] = {
      -0x1.91866143cbc8ap-3,  0x1.bd3975c75b49cp-5,  -0x1.835b97894bbfp-9,  0x1.2c7dbffcd647cp-14,
      -0x1.0a780ac56cd35p-20, 0x1.32e5a441681a2p-27, -0x1.f0cdf9f5109ap-35, 0x1.2a473815629bep-42,
      -0x1.13807beb88c9cp-50, 0x1.7432941267169p-59};
  /// K1(x) = log(x) I1(x) + 1 / x + x P(x^2) on [-1, 1], to a relative 2^-58.9.
  static constexpr double kK1[] = {-0x1.3b5b6028a83d6p-2,  -0x1.5dadb01454213p-4,
                                   -0x1.303ae729fd102p-8,  -0x1.d802af7df193fp-14,
                                   -0x1.a2917ebbb74fcp-20, -0x1.e2168dc17ea2dp-27,
                                   -0x1.8366281c3f24ap-34, -0x1.0e235fae5f9adp-40,
                                   0x1.2002289850435p-42,  -0x1.d1c80b1bfff9p-45};
  /// K1(z) = e^-z / sqrt(z) P(u - 1 / 4), with u = 1 / (z + 1) on [0, 0.5], to a relative 2^-53.5.
  static constexpr double kK1Decay[] = {
      0x1.65a260862b35ep+0,  0x1.6b98e74488343p-1, 0x1.6595f9d3a0c11p-1, 0x1.9e097c3c5f903p-1,
      0x1.e407619324abfp-1,  0x1.276b51f31bc5ep+0, 0x1.68d7d94877463p+0, 0x1.c3cd0ad189a7bp+0,
      0x1.197d98a205f2dp+1,  0x1.66221bde36421p+1, 0x1.c2c355c383d16p+1, 0x1.22729912c0c6p+2,
      0x1.6e869d7120adcp+2,  0x1.dfc7141856a84p+2, 0x1.2f8bf2070da9bp+3, 0x1.8bf04a3885d46p+3,
      0x1.c3560b3f4e103p+3,  0x1.89a9c6d0c998p+4,  0x1.362a4d518b742p+5, 0x1.fd4addc7c7498p+2,
      -0x1.375b9877142b9p+5, 0x1.c1a219517972fp+7, 0x1.96ca50a3fb7acp+7};
  /// |J1(z) + i Y1(z)| = 1 / sqrt(z) P(u - 3 / 16), with u = 1 / (z + 1) on [0, 0.348], to a
  /// relative 2^-56.4.
  static constexpr double kH1Modulus[] = {
      0x1.9c6835056cad9p-1,  0x1.8773156a118adp-4,  0x1.8858a851e799p-2,    0x1.1adb62ba5acabp-1,
      0x1.e6519e918d107p-2,  0x1.0f81d33db64a8p-1,  0x1.65fa56a2e2c56p-1,   0x1.7b804f401d2f5p-2,
      0x1.1426c7862dec7p+0,  0x1.e762743e7ac5ap-1,  -0x1.905439dda934bp-1,  0x1.d2a76d97a65c9p+2,
      -0x1.7ccc6609e61d4p+3, 0x1.460239c25c26bp+4,  0x1.7f883a20226b2p+3,   -0x1.188a6fd74a094p+8,
      0x1.ce8a11b635452p+9,  0x1.17376a3cd61b3p+11, -0x1.2d1c65d5f8afdp+10, -0x1.d940f3b12741p+16,
      0x1.41784f19faa84p+16, 0x1.d53e6a60cb5b1p+20, -0x1.4b046213cd441p+20, -0x1.44e07864bcc58p+23};
  /// Its phase is z - pi / 4 + u P(u - 3 / 16) on [0, 0.348], to a relative 2^-58.1.
  static constexpr double kH1Phase[] = {
      0x1.cea3d414e4db2p-2,   0x1.c17109ef37712p-2,   0x1.07462e2b162c6p-3,   -0x1.279107980d869p-3,
      0x1.bdf6525a588cfp-7,   -0x1.12b02744dbbabp-3,  -0x1.e1c91915e7474p-3,  0x1.d7b117a2baf2dp-1,
      -0x1.b8a1c705cfaa3p+0,  0x1.ba8cfe3603c24p+0,   0x1.a4b8da9d2404fp+1,   -0x1.71790c82735ap+4,
      0x1.2a00f973b7243p+6,   -0x1.48fbcdeb525fcp+7,  0x1.5a6bd64b4eb52p+7,   0x1.ab4f07b06f828p+8,
      -0x1.ff50726e7921cp+10, 0x1.d28b09a10acfap+12,  -0x1.fd2f08a2933a4p+15, 0x1.e57222f4698fdp+17,
      0x1.2037d83ff3ba3p+17,  -0x1.493afdf8302bbp+21, 0x1.f48575e9ff12dp+21};
};

}  // namespace rushlight::math
