#pragma once

// Written by tools/fit_coefficients.py. Polynomials start at the constant term.

namespace rushlight::math {

template <class T>
struct AiryCoefficients;

template <>
struct AiryCoefficients<float> {
  /// Ai(x) = P(x + 1) on [-2, 0], to a relative 2^-24.4.
  static constexpr float kAiLeft[] = {
      0x1.12350ap-1F,   -0x1.4cf104p-7F,  -0x1.123534p-2F, 0x1.748bbep-4F,   0x1.5fd218p-6F,
      -0x1.25e03ap-6F,  0x1.2d49fp-9F,    0x1.ec0432p-11F, -0x1.5c9a2cp-12F, 0x1.3a0ee8p-16F,
      -0x1.2a786cp-17F, -0x1.a0f40ep-19F, 0x1.e2016ap-18F};
  /// Ai(x) = P(x - 2) on [0, 2], to a relative 2^-26.2.
  static constexpr float kAiRight[] = {0x1.1e1936p-5F,  -0x1.b2ea8ep-5F, 0x1.1e1a04p-5F,
                                       -0x1.8510cp-7F,  0x1.70fap-10F,   0x1.32ef32p-11F,
                                       -0x1.1166ap-12F, 0x1.b21fcp-14F,  0x1.ecc5e4p-16F,
                                       0x1.7471ep-17F,  0x1.28157cp-18F, 0x1.fadb7ep-22F};
  /// Ai(x) = x^(-1 / 4) e^-z P(u - 1 / 4), with u = 1 / (z + 1) on [0, 0.5], to a relative 2^-24.6.
  static constexpr float kAiDecay[] = {
      0x1.1b175ep-2F, -0x1.af9d3p-6F, -0x1.3ac358p-6F, -0x1.49fefap-6F, -0x1.4e6adap-6F,
      -0x1.7b35cp-6F, -0x1.67c22p-6F, -0x1.ea4af8p-6F, -0x1.02a20cp-4F, -0x1.af106ap-5F};
  /// The modulus of Ai(-x) is x^(-1 / 4) P(u - 3 / 16), with u = 1 / (z + 1) on [0, 0.348], to a
  /// relative 2^-24.7.
  static constexpr float kAiModulus[] = {0x1.205e1ep-1F,  -0x1.882ff8p-7F, -0x1.727a2cp-5F,
                                         -0x1.a0a29ap-5F, -0x1.351442p-6F, -0x1.5f026ap-5F,
                                         -0x1.c1bec4p-4F, 0x1.0e6026p-4F,  0x1.03e89p-1F};
  /// Its phase is z - pi / 4 + u P(u - 3 / 16) on [0, 0.348], to a relative 2^-30.3.
  static constexpr float kAiPhase[] = {-0x1.55bbap-4F,  -0x1.43053ep-4F, -0x1.507104p-6F,
                                       -0x1.76215ap-9F, -0x1.4180dap-4F, 0x1.c69e84p-6F,
                                       0x1.2b4034p-4F,  -0x1.7c5e26p-2F};
  /// Ai'(x) = P(x + 1) on [-2, 0], to a relative 2^-27.5.
  static constexpr float kAiSlopeLeft[] = {
      -0x1.4cf104p-7F,  -0x1.12350ap-1F, 0x1.1768cep-2F,  0x1.5fbcfep-4F, -0x1.6f5816p-4F,
      0x1.c755dep-7F,   0x1.ae6fbep-8F,  -0x1.7aea22p-9F, 0x1.678ep-13F,  0x1.2b538cp-13F,
      -0x1.39aa1cp-15F, 0x1.1887b8p-21F, 0x1.519c9ap-20F};
  /// Ai'(x) = P(x - 2) on [0, 2], to a relative 2^-24.9.
  static constexpr float kAiSlopeRight[] = {-0x1.b2ea9cp-5F,  0x1.1e191ep-4F,   -0x1.23e0c8p-5F,
                                            0x1.6d7f2p-8F,    0x1.69c8dep-9F,   -0x1.ef48aep-10F,
                                            0x1.4b3ac6p-12F,  -0x1.ae78bp-14F,  -0x1.57bbbep-14F,
                                            -0x1.223422p-16F, -0x1.bb1ea6p-18F, -0x1.079432p-20F};
  /// Ai'(x) = x^(1 / 4) e^-z P(u - 1 / 4), with u = 1 / (z + 1) on [0, 0.5], to a relative 2^-25.1.
  static constexpr float kAiSlopeDecay[] = {
      -0x1.2921f2p-2F, -0x1.3ba804p-5F, -0x1.0475acp-5F, -0x1.1b11fcp-5F, -0x1.314822p-5F,
      -0x1.64cb7ep-5F, -0x1.7fd724p-5F, -0x1.dd2308p-5F, -0x1.b2e606p-4F, -0x1.faad98p-4F};
  /// The modulus of Ai'(-x) is x^(1 / 4) P(u - 3 / 16), with u = 1 / (z + 1) on [0, 0.348], to a
  /// relative 2^-25.5.
  static constexpr float kAiSlopeModulus[] = {0x1.219152p-1F, 0x1.172106p-6F,  0x1.0da3b6p-4F,
                                              0x1.4f97bep-4F, 0x1.83f7b4p-5F,  0x1.1dd69ap-4F,
                                              0x1.0caf5ap-3F, -0x1.0219bap-6F, -0x1.ab3944p-3F};
  /// Its phase is z - pi / 4 + u P(u - 3 / 16) on [0, 0.348], to a relative 2^-30.8.
  static constexpr float kAiSlopePhase[] = {0x1.deee4p-4F,   0x1.c96cfep-4F, 0x1.f4c2a6p-6F,
                                            -0x1.5406dap-7F, 0x1.341e96p-4F, -0x1.e7339cp-6F,
                                            -0x1.ae282p-4F,  0x1.7b376ep-2F};
  /// Their sum is 1 / (3 pi).
  static constexpr float kTurnRate[] = {0x1.b2995ep-4F, 0x1.eded8p-30F, 0x1.c37faep-55F};
};

template <>
struct AiryCoefficients<double> {
  /// Ai(x) = P(x + 1) on [-2, 0], to a relative 2^-53.3.
  static constexpr double kAiLeft[] = {
      0x1.1235093d83da5p-1,   -0x1.4cf103bcc6624p-7, -0x1.1235093d83d6bp-2,
      0x1.748bbc65f3efep-4,   0x1.5fbcac2a229cbp-6,  -0x1.25dff9df33e12p-6,
      0x1.2f95f06308654p-9,   0x1.ebe510ca2f846p-11, -0x1.7b39f7063f2d2p-12,
      0x1.4116876eb6da1p-16,  0x1.e4a0d9d7ec258p-17, -0x1.d0a22d8b2327p-19,
      0x1.315496bb05d62p-25,  0x1.ecf3e7d8d7869p-24, -0x1.4991eea6db46fp-26,
      -0x1.9eaa3d4f00f82p-32, 0x1.24a3284bd1c5fp-31, -0x1.30b519ee65db8p-34,
      0x1.2a135640b08fbp-37,  0x1.03b1923c2708ep-39, -0x1.4bc1a11a75d84p-39,
      -0x1.03d4c92e6ddbcp-46};
  /// Ai(x) = P(x - 2) on [0, 2], to a relative 2^-55.6.
  static constexpr double kAiRight[] = {
      0x1.1e1935c04b623p-5,   -0x1.b2ea9b1bfcceap-5,  0x1.1e1935c04b3a6p-5,
      -0x1.8528004fd6daep-7,  0x1.6e14d65c7851p-10,   0x1.24dd77fda3925p-11,
      -0x1.3d7a75320e90bp-12, 0x1.f60d8ba32478dp-15,  -0x1.c25aed2da1026p-21,
      -0x1.556c7195f750dp-19, 0x1.5a01943034147p-21,  -0x1.e337ea2e5e45dp-25,
      -0x1.97ace85d012ffp-27, 0x1.b5344f4d2a0a4p-30,  -0x1.a276c4b7064a9p-30,
      -0x1.236e1501b3552p-31, -0x1.7147e61208006p-33, -0x1.966e9127baaf3p-35,
      -0x1.080406384b9e6p-37, -0x1.9e8fc723024d5p-41, -0x1.525dd73bc9b36p-45};
  /// Ai(x) = x^(-1 / 4) e^-z P(u - 1 / 4), with u = 1 / (z + 1) on [0, 0.5], to a relative 2^-54.6.
  static constexpr double kAiDecay[] = {
      0x1.1b175ebb5516bp-2,  -0x1.af9d30adc419dp-6, -0x1.3acd5faceaaaap-6, -0x1.49feaaeddbdc8p-6,
      -0x1.4c0eefde16616p-6, -0x1.7b27127440c32p-6, -0x1.9e549f314e5c5p-6, -0x1.f112112ffbefep-6,
      -0x1.186e16a0a21cep-5, -0x1.5e63d321d85fdp-5, -0x1.8ceb028a7e47cp-5, -0x1.042b3a96a92f5p-4,
      -0x1.1cffc8416cbb8p-4, -0x1.98f50299c55e4p-4, -0x1.b320f11f33eb1p-4, -0x1.35b3cd7977e48p-3,
      -0x1.62e3a229e5d6ap-7, -0x1.1c31d4a26a8f7p-1, -0x1.39d4507da1492p+0, 0x1.97fe19bf7f292p+0,
      0x1.7adea44a1edep+2,   -0x1.9e8724a588521p+3, -0x1.e48e9248f57e2p+1};
  /// The modulus of Ai(-x) is x^(-1 / 4) P(u - 3 / 16), with u = 1 / (z + 1) on [0, 0.348], to a
  /// relative 2^-56.3.
  static constexpr double kAiModulus[] = {
      0x1.205e1d4d3bb15p-1,   -0x1.882f85ed6c586p-7,  -0x1.7267ec6400897p-5, -0x1.a0c5ce1a82fdbp-5,
      -0x1.45838c18dcf8dp-6,  -0x1.54ade66072bdbp-5,  -0x1.0dabbf3b3db49p-4, 0x1.4eadc55c8394cp-5,
      -0x1.4e2d09e7f89c5p-3,  -0x1.b48fa6ad7a39ep-7,  0x1.9899d613b1186p-2,  -0x1.d897eb7efcca1p+0,
      0x1.1094cbe432ab3p+2,   -0x1.c4c97a7c3bf32p+2,  -0x1.088c5affe868dp-1, 0x1.3b1caee675b1bp+6,
      -0x1.da5e230a1d42fp+7,  -0x1.2af677a6340f5p+9,  -0x1.94dee098eb6cbp+9, 0x1.16318b6900bcep+15,
      -0x1.8988a4c63c7dap+13, -0x1.0aab6fbcbdd39p+19, 0x1.4d335cbc3bf35p+18, 0x1.60baa4f86e6a2p+21};
  /// Its phase is z - pi / 4 + u P(u - 3 / 16) on [0, 0.348], to a relative 2^-59.0.
  static constexpr double kAiPhase[] = {
      -0x1.55bb9f018b012p-4, -0x1.4305317485f3fp-4,  -0x1.507e348b381a5p-6, -0x1.77f59f1141e7cp-9,
      -0x1.3f10ab5a326fep-4, 0x1.d3450bbcac336p-6,   0x1.20cbd87962a97p-5,  -0x1.72f331878f3fp-2,
      0x1.904c55fee3691p-1,  -0x1.08cd722f016eep+0,  -0x1.7d4487ab87e26p-1, 0x1.1b3d2a2097849p+3,
      -0x1.00cd6bbc197d4p+5, 0x1.360ec8e0183bbp+6,   -0x1.96d28987e1211p+6, -0x1.023958b772004p+7,
      0x1.878c267b5982p+9,   -0x1.4112bb78d0739p+11, 0x1.accd59486505fp+14, -0x1.e71e13e061b79p+16,
      -0x1.cbaf1cb5d86fp+12, 0x1.2fcd7ce3adeecp+20,  -0x1.0787772b541bbp+21};
  /// Ai'(x) = P(x + 1) on [-2, 0], to a relative 2^-57.3.
  static constexpr double kAiSlopeLeft[] = {
      -0x1.4cf103bcc6624p-7, -0x1.1235093d83da5p-1,  0x1.1768cd4c76f3ep-2,
      0x1.5fbcac2a27802p-4,  -0x1.6f57f85700d5dp-4,  0x1.c760e8924847dp-7,
      0x1.ae686eb0e7175p-8,  -0x1.7b39f6c485fcfp-9,  0x1.6939585e59ac6p-13,
      0x1.2ee4776183791p-13, -0x1.3f6f7f681cfd7p-15, 0x1.ca51396c4940dp-22,
      0x1.908632d44b4c7p-20, -0x1.20db9c501c362p-22, -0x1.84c827456fcdbp-28,
      0x1.32999a5559909p-27, -0x1.43a4b5922e523p-30, -0x1.a57dd4bc7464ap-35,
      0x1.32d1ccd30ea66p-35, -0x1.c8a6807f15a0cp-38, -0x1.2e36f79eb9de9p-42,
      0x1.6981ed757e6c8p-41};
  /// Ai'(x) = P(x - 2) on [0, 2], to a relative 2^-56.7.
  static constexpr double kAiSlopeRight[] = {
      -0x1.b2ea9b1bfccdcp-5, 0x1.1e1935c04b628p-4,   -0x1.23de003bd7013p-5,
      0x1.6e14d661aca3p-8,   0x1.6e14d6634d6ap-9,    -0x1.dc37aaa4ef9e7p-10,
      0x1.b74c3698a0143p-12, -0x1.c20fd074324d9p-18, -0x1.7fec850aa7afcp-16,
      0x1.b1d084a9615acp-18, -0x1.3d6eb21cd18f1p-21, -0x1.e2214f80925d1p-24,
      0x1.8d124ca78637fp-25, -0x1.3b816504c52ep-28,  0x1.b9b97904df21dp-32,
      0x1.dc536a8ebe00cp-32, 0x1.e87c394394d6dp-35,  0x1.4613ad27d9ee6p-36,
      0x1.7fc8b7cb18049p-39, -0x1.e6b4a69b90ae3p-48, -0x1.eade6d4f1cc99p-47};
  /// Ai'(x) = x^(1 / 4) e^-z P(u - 1 / 4), with u = 1 / (z + 1) on [0, 0.5], to a relative 2^-53.6.
  static constexpr double kAiSlopeDecay[] = {
      -0x1.2921f1789dd3dp-2, -0x1.3ba801272031ap-5, -0x1.047984bfeb2a4p-5, -0x1.1b1491e86f1cap-5,
      -0x1.304c86ab483e1p-5, -0x1.641485fa919c9p-5, -0x1.999eda0812f19p-5, -0x1.f26723d3f50b7p-5,
      -0x1.271bf836b298dp-4, -0x1.7146a930bf1b1p-4, -0x1.b9fbe386604ccp-4, -0x1.1c449640a5042p-3,
      -0x1.5098fd1b07d6ep-3, -0x1.c590196b5cd52p-3, -0x1.1582ac8b4aa29p-2, -0x1.654ed7f5fb692p-2,
      -0x1.34d8e13407a39p-4, -0x1.ceb87d333d6a3p-1, -0x1.dfd328970c553p+1, 0x1.3d6235e014f77p+0,
      0x1.2c38b76a9c456p+4,  -0x1.df0abb881db98p+3, -0x1.561e517cc0b91p+5};
  /// The modulus of Ai'(-x) is x^(1 / 4) P(u - 3 / 16), with u = 1 / (z + 1) on [0, 0.348], to a
  /// relative 2^-53.7.
  static constexpr double kAiSlopeModulus[] = {
      0x1.2191526366094p-1,   0x1.1720eb8abe01bp-6,  0x1.0d9e8c50a6606p-4,  0x1.4f9f89d49cfedp-4,
      0x1.88b6a378419f6p-5,   0x1.1bce9182e9b91p-4,  0x1.aeb0154a0bd2cp-4,  -0x1.405aaee4ae632p-7,
      0x1.a3fcf8ca46e24p-3,   0x1.529b7bfe7bc01p-4,  -0x1.a2abb547398f8p-2, 0x1.05a8c123cb324p+1,
      -0x1.1ee1122383d01p+2,  0x1.b490cd540090ap+2,  0x1.67747a8983b75p+3,  -0x1.0dc87eabd808cp+6,
      -0x1.fa8d3d3d176adp+6,  -0x1.0a8da9447997ep+8, 0x1.4efd2e8e01785p+13, -0x1.3bad939ead5e5p+13,
      -0x1.0a2adbf4fb7dfp+17, 0x1.dcca60fbd6758p+16, 0x1.2e91ce3fb7f02p+19, 0x1.693ee53cf881cp+17};
  /// Its phase is z - pi / 4 + u P(u - 3 / 16) on [0, 0.348], to a relative 2^-59.3.
  static constexpr double kAiSlopePhase[] = {
      0x1.deee4005739e4p-4,  0x1.c96ce7d333daap-4,   0x1.f4ca65e499142p-6,   -0x1.5327b454f63ddp-7,
      0x1.3210b5f01717ep-4,  -0x1.02aefcefc67d6p-5,  -0x1.1746d80958a75p-4,  0x1.8d136ba102606p-2,
      -0x1.a6bdc3c92ae22p-1, 0x1.efa59da13ace7p-1,   0x1.0dfc0ba93a88ap+0,   -0x1.3a211a6f2bfe6p+3,
      0x1.0fa998702883ep+5,  -0x1.3d6b42376786fp+6,  0x1.86a2c943d67cap+6,   0x1.382e3978b081dp+7,
      -0x1.c2730bd3f4b44p+9, 0x1.7dcd48560263cp+11,  -0x1.bd5054b07db27p+14, 0x1.e30a92d8d56ep+16,
      0x1.29a7a02c07a41p+14, -0x1.3752a6253a036p+20, 0x1.0c4313efcb3b6p+21};
  /// Their sum is 1 / (3 pi).
  static constexpr double kTurnRate[] = {0x1.b2995e7b7b604p-4, -0x1.e40290701eb1ep-58,
                                         0x1.9f404920dc887p-113};
};

}  // namespace rushlight::math
