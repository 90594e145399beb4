// The short-time Fourier transform and its inverse.

#include <algorithm>

#include "core/dtypes.h"
#include "core/fail.h"
#include "generated/stft_parts.h"
#include "ops/checks.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

using Length = std::optional<std::int64_t>;
using Flag = std::optional<bool>;

/// Below this sum of squared windows a sample counts as lost. It is PyTorch's bound.
constexpr double kLeastCover = 1e-11;

struct Frames {
  std::int64_t size;
  std::int64_t hop;
  /// Of the window, which lies in the middle of the frame.
  std::int64_t width;
};

Frames checked_frames(const Tensor& self, std::int64_t n_fft, Length hop_length, Length win_length,
                      OptionalRef<Tensor> window) {
  const Frames frames{n_fft, hop_length.value_or(n_fft / 4), win_length.value_or(n_fft)};
  if (frames.width < 1 || frames.width > n_fft) {
    fail<ShapeError>("n_fft and win_length are {} and {}; expected 0 < win_length <= n_fft", n_fft,
                     frames.width);
  }
  if (frames.hop < 1) fail<ShapeError>("hop_length is {}; expected at least 1", frames.hop);
  if (window) {
    check_same_device({"window", *window}, {"input", self});
    if (window->sizes() != IntArrayRef(frames.width)) {
      fail<ShapeError>("window has shape {}; expected [{}], as win_length says", window->sizes(),
                       frames.width);
    }
  }
  return frames;
}

/// The window, by default a flat one, with zeros around it that fill the frame.
Tensor frame_weights(const Tensor& self, const Frames& frames, OptionalRef<Tensor> window) {
  const Tensor weights =
      window ? *window : ones(frames.width, self.options().dtype(to_real(self.dtype())));
  const std::int64_t spare = frames.size - frames.width;
  return spare == 0 ? weights : constant_pad_nd(weights, {spare / 2, spare - spare / 2});
}

/// The signal with `margin` more samples at each end.
Tensor extended(const Tensor& signal, std::int64_t margin, std::string_view mode) {
  const std::int64_t length = signal.size(-1);
  const auto part = [&](std::int64_t start, std::int64_t count, std::int64_t needed) {
    if (length < needed) {
      fail<ShapeError>("input has shape {}; expected at least {} samples for pad_mode '{}'",
                       signal.sizes(), needed, mode);
    }
    return signal.narrow(-1, start, count);
  };
  const auto between = [&](const Tensor& before, const Tensor& after) {
    return cat({before, signal, after}, -1);
  };
  if (mode == "constant") return constant_pad_nd(signal, {margin, margin});
  if (mode == "reflect") {
    return between(part(1, margin, margin + 1).flip(-1),
                   part(length - 1 - margin, margin, margin + 1).flip(-1));
  }
  if (mode == "circular") {
    return between(part(length - margin, margin, margin), part(0, margin, margin));
  }
  if (mode == "replicate") {
    DimVector shape = signal.sizes();
    shape.back() = margin;
    return between(part(0, 1, 1).expand(shape), part(length - 1, 1, 1).expand(shape));
  }
  fail<NotImplementedError>(
      "pad_mode is '{}'; expected 'reflect', 'constant', 'replicate' or 'circular'", mode);
}

std::optional<std::string_view> norm_for(bool normalized) {
  return normalized ? "ortho" : "backward";
}

void check_spectrogram(const Tensor& self, const Frames& frames, bool onesided) {
  const std::int64_t bins = onesided ? frames.size / 2 + 1 : frames.size;
  if (self.size(-2) != bins) {
    fail<ShapeError>("input has shape {}; expected {} frequencies, as n_fft is {} and onesided {}",
                     self.sizes(), bins, frames.size, onesided);
  }
  if (frames.hop > frames.width) {
    fail<ShapeError>("hop_length is {}; expected at most win_length, {}", frames.hop, frames.width);
  }
}

/// Each frame of a spectrogram as samples: [batch, time, n_fft].
Tensor inverse_frames(const Tensor& self, std::int64_t n_fft, bool normalized, bool complex) {
  return complex ? fft::ifft(self.mT(), n_fft, -1, norm_for(normalized))
                 : fft::irfft(self.mT(), n_fft, -1, norm_for(normalized));
}

/// Adds up [batch, time, n_fft], and gives the samples from `start` up to `end`.
Tensor joined(const Tensor& samples, const Frames& frames, std::int64_t start, std::int64_t end) {
  DimVector shape = samples.sizes().slice(0, samples.dim() - 1);
  shape.back() = frames.size + frames.hop * (shape.back() - 1);
  return _overlap_add(samples, shape, -1, frames.hop).slice(-1, start, end);
}

void check_covered(const Tensor& cover) {
  if (cover.is_meta() || cover.numel() == 0) return;
  const double least = cover.detach().abs().min().item<double>();
  if (least < kLeastCover) {
    fail("the squares of the overlapping windows add up to {} at some sample; expected at least {}",
         least, kLeastCover);
  }
}

}  // namespace

Tensor stft_composite(const Tensor& self, std::int64_t n_fft, Length hop_length, Length win_length,
                      OptionalRef<Tensor> window, bool center, std::string_view pad_mode,
                      bool normalized, Flag onesided, Flag return_complex, Flag align_to_window) {
  if (kind_of(self.dtype()) < NumberKind::Floating) {
    fail<NotImplementedError>("input has dtype {}; expected a floating or complex one",
                              self.dtype());
  }
  if (self.dim() != 1 && self.dim() != 2) {
    fail<ShapeError>("input has shape {}; expected [time] or [batch, time]", self.sizes());
  }
  const Frames frames = checked_frames(self, n_fft, hop_length, win_length, window);
  const bool complex = self.is_complex() || (window && window->is_complex());
  if (!complex && !return_complex) fail("return_complex is not given; a real input needs it");
  if (complex && onesided == true) fail("onesided is true; expected a real input and window then");
  if (center && align_to_window) fail("align_to_window is given; expected center to be false then");

  Tensor signal = self.to(compute_dtype(self.dtype()));
  if (center) signal = extended(signal, n_fft / 2, pad_mode);
  if (signal.size(-1) < n_fft) {
    fail<ShapeError>("input has shape {}; expected enough samples for a frame of n_fft = {}",
                     self.sizes(), n_fft);
  }
  const std::int64_t spare = n_fft - frames.width;
  if (align_to_window == true) signal = constant_pad_nd(signal, {spare / 2, spare - spare / 2});

  Tensor samples = signal.unfold(-1, n_fft, frames.hop);
  if (window || spare > 0) samples = samples * frame_weights(self, frames, window);
  const auto transform = onesided.value_or(!complex) ? fft::rfft : fft::fft;
  const Tensor spectra = transform(samples, n_fft, -1, norm_for(normalized)).mT();
  return return_complex.value_or(true) ? spectra : view_as_real(spectra);
}

Tensor stft_uncentered_composite(const Tensor& self, std::int64_t n_fft, Length hop_length,
                                 Length win_length, OptionalRef<Tensor> window, bool normalized,
                                 Flag onesided, Flag return_complex, Flag align_to_window) {
  return stft_composite(self, n_fft, hop_length, win_length, window, /*center=*/false, "constant",
                        normalized, onesided, return_complex, align_to_window);
}

Tensor istft_composite(const Tensor& self, std::int64_t n_fft, Length hop_length, Length win_length,
                       OptionalRef<Tensor> window, bool center, bool normalized, Flag onesided,
                       Length length, bool return_complex) {
  if (!self.is_complex()) {
    fail<TypeError>("input has dtype {}; expected a complex one, as from view_as_complex",
                    self.dtype());
  }
  if ((self.dim() != 2 && self.dim() != 3) || self.size(-1) == 0) {
    fail<ShapeError>(
        "input has shape {}; expected [frequency, time] or a batch of those, with some frames",
        self.sizes());
  }
  const Frames frames = checked_frames(self, n_fft, hop_length, win_length, window);
  const bool halved = onesided.value_or(self.size(-2) != n_fft);
  check_spectrogram(self, frames, halved);
  if (return_complex && halved) fail("return_complex is true; expected a two-sided input then");
  if (!return_complex && window && window->is_complex()) {
    fail<DTypeError>("window has dtype {}; expected a real one unless return_complex is true",
                     window->dtype());
  }
  if (length && *length < 0) fail<ShapeError>("length is {}; expected at least 0", *length);

  const Tensor weights = frame_weights(self, frames, window);
  const Tensor samples = inverse_frames(self, n_fft, normalized, return_complex) * weights;
  const std::int64_t start = center ? n_fft / 2 : 0;
  const std::int64_t total = n_fft + frames.hop * (self.size(-1) - 1);
  const std::int64_t end = length ? start + std::min(*length, total - start) : total - start;
  const Tensor squares = weights.to(promote_types(weights.dtype(), to_real(self.dtype()))).square();
  const Tensor cover = joined(squares.expand({self.size(-1), n_fft}), frames, start, end);
  const Tensor signal = joined(samples, frames, start, end) / cover;
  check_covered(cover);
  const std::int64_t lack = length.value_or(0) - signal.size(-1);
  return lack > 0 ? constant_pad_nd(signal, {0, lack}) : signal;
}

Tensor overlap_add_composite(const Tensor& self, IntArrayRef shape, std::int64_t dim,
                             std::int64_t step) {
  dim = wrap_dim(dim, std::ssize(shape));
  const std::int64_t size = self.size(-1);
  const ScalarType dtype = size > step ? compute_dtype(self.dtype()) : self.dtype();
  Tensor result = zeros(shape, self.options().dtype(dtype));
  const Tensor windows = result.unfold(dim, size, step);
  // One window does not overlap itself, and neither do strips of `step` elements of all windows.
  const bool by_windows = self.size(dim) < size / step;
  const std::int64_t along = by_windows ? dim : -1;
  const std::int64_t width = by_windows ? 1 : std::min(step, size);
  for (std::int64_t start = 0, count = 0; start < self.size(along); start += count) {
    count = std::min(width, self.size(along) - start);
    windows.narrow(along, start, count).add_(self.narrow(along, start, count));
    // Without elements, one strip gives the result its place in the graph.
    if (self.numel() == 0 || self.is_meta()) break;
  }
  return result;
}

}  // namespace rushlight::ops
