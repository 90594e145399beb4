// Fits a line to five points through the C interface, and differentiates its slope.
//
//     line_fit [device]

#include <rushlight/c_api.h>
#include <stdio.h>
#include <stdlib.h>

static void check(RushlightStatus status) {
  if (status == RUSHLIGHT_OK) return;
  fprintf(stderr, "%s\n", rushlight_last_error());
  exit(EXIT_FAILURE);
}

static RushlightTensor* five_values(const float values[5], const char* device) {
  const int64_t count = 5;
  const RushlightOptions options = {.dtype = RUSHLIGHT_FLOAT32, .device = device};
  RushlightTensor* tensor = NULL;
  check(rushlight_tensor_from_data(&tensor, values, count * sizeof(float), &count, 1, &options));
  return tensor;
}

/// The slope and the intercept that minimise the squared error.
static RushlightTensor* fit(RushlightTensor* x, RushlightTensor* y) {
  const int64_t terms = 2;
  RushlightTensor *powers = NULL, *inverse = NULL, *line = NULL;
  check(rushlight_vander(&powers, x, &terms, false));
  check(rushlight_linalg_pinv(&inverse, powers, NULL, NULL, false));
  check(rushlight_matmul(&line, inverse, y));
  rushlight_tensor_release(inverse);
  rushlight_tensor_release(powers);
  return line;
}

int main(int count, char** arguments) {
  const char* device = count > 1 ? arguments[1] : "cpu";
  RushlightTensor* x = five_values((const float[]){0, 1, 2, 3, 4}, device);
  RushlightTensor* y = five_values((const float[]){1.1f, 2.9f, 5.2f, 6.8f, 9.0f}, device);
  check(rushlight_tensor_set_requires_grad(y, true));

  RushlightTensor* line = fit(x, y);
  double coefficients[2];
  check(rushlight_tensor_read(coefficients, sizeof coefficients, RUSHLIGHT_FLOAT64, line));
  printf("y = %.2f x + %.2f\n", coefficients[0], coefficients[1]);

  RushlightTensor *slope = NULL, *influence = NULL;
  check(rushlight_select(&slope, line, 0, 0));
  check(rushlight_tensor_backward(slope, NULL, false, false));
  check(rushlight_tensor_grad(&influence, y));
  float changes[5];
  check(rushlight_tensor_read(changes, sizeof changes, RUSHLIGHT_FLOAT32, influence));
  printf("raising the last point by 1 raises the slope by %.2f\n", changes[4]);

  RushlightTensor* const handles[] = {x, y, line, slope, influence};
  for (size_t i = 0; i < sizeof handles / sizeof handles[0]; ++i) rushlight_tensor_release(handles[i]);
  return EXIT_SUCCESS;
}
