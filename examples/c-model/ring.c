/* The exact denoiser of eight Gaussians on a circle, whose radius is an input. */
#include <math.h>

#include "backdrift_model.h"

enum { MODES = 8 };
static const double DEVIATION = 0.05;
#define D 0.70710678118654752
static const double DIRECTIONS[MODES][2] = {{1, 0},  {D, D},   {0, 1},  {-D, D},
                                            {-1, 0}, {-D, -D}, {0, -1}, {D, -D}};

static int create(const char *folder, backdrift_signature *signature, void **model, char *error) {
  (void)folder, (void)model, (void)error;
  signature->state = (backdrift_shape){.rank = 1, .sizes = {2}};
  signature->condition_count = 1;
  signature->conditions[0] = (backdrift_condition){.name = "radius"};
  return 0;
}

/* Predicts the noise in x, given that the noisy modes have this radius and variance. */
static void denoise(const float *x, double radius, double variance, double noise, float *out) {
  double logits[MODES], largest = -INFINITY;
  for (int k = 0; k < MODES; k++) {
    logits[k] = radius * (x[0] * DIRECTIONS[k][0] + x[1] * DIRECTIONS[k][1]) / variance;
    largest = fmax(largest, logits[k]);
  }
  double total = 0, mean[2] = {0, 0};
  for (int k = 0; k < MODES; k++) {
    double weight = exp(logits[k] - largest);
    total += weight;
    mean[0] += weight * DIRECTIONS[k][0];
    mean[1] += weight * DIRECTIONS[k][1];
  }
  for (int i = 0; i < 2; i++) {
    out[i] = (float)(noise * (x[i] - radius * mean[i] / total) / variance);
  }
}

static int evaluate(void *model, backdrift_workspace *workspace, const backdrift_time *time,
                    int32_t rows, char *error) {
  (void)model, (void)error;
  double signal = sqrt(time->alpha_bar), noise = sqrt(1 - time->alpha_bar);
  double variance = time->alpha_bar * DEVIATION * DEVIATION + noise * noise;
  for (int32_t row = 0; row < rows; row++) {
    denoise(workspace->state + 2 * row, signal * workspace->conditions[0][row], variance, noise,
            workspace->output + 2 * row);
  }
  return 0;
}

const backdrift_functions *backdrift_model(void) {
  static const backdrift_functions functions = {
      .version = BACKDRIFT_MODEL_VERSION, .thread_safe = 1, .create = create, .evaluate = evaluate};
  return &functions;
}
