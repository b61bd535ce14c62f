// The kernel's native peers. KernelComparison compiles this for the CPU at hand and calls it on
// the arrays that the kernel itself is timed on.
#include <mkl_service.h>
#include <mkl_vsl.h>
#include <stdint.h>

enum { LARGEST_TILE = 16384 };

static const int generators[] = {VSL_BRNG_ARS5,  VSL_BRNG_SFMT19937, VSL_BRNG_MCG59,
                                 VSL_BRNG_MCG31, VSL_BRNG_MT19937,   VSL_BRNG_PHILOX4X32X10};
static const int methods[] = {VSL_RNG_METHOD_GAUSSIAN_ICDF, VSL_RNG_METHOD_GAUSSIAN_BOXMULLER2,
                              VSL_RNG_METHOD_GAUSSIAN_BOXMULLER};
static const int tiles[] = {1024, 4096, LARGEST_TILE};

enum {
  GENERATORS = sizeof generators / sizeof *generators,
  METHODS = sizeof methods / sizeof *methods,
  TILES = sizeof tiles / sizeof *tiles
};

// A setting is a generator, a method and a tile size.
int settings(void) { return GENERATORS * METHODS * TILES; }

// Returns oneMKL's status, which is zero on success.
int stochastic(int setting, float *restrict x, const float *restrict out, int64_t count) {
  static VSLStreamStatePtr streams[GENERATORS];
  static _Alignas(64) float z[LARGEST_TILE];
  int generator = setting % GENERATORS;
  int method = methods[setting / GENERATORS % METHODS];
  int tile = tiles[setting / GENERATORS / METHODS];
  int status = 0;
  if (!streams[generator]) {
    mkl_set_threading_layer(MKL_THREADING_SEQUENTIAL);
    status = vslNewStream(&streams[generator], generators[generator], 1);
  }
  for (int64_t at = 0; at < count && status == 0; at += tile) {
    int n = count - at < tile ? (int)(count - at) : tile;
    status = vsRngGaussian(method, streams[generator], n, z, 0, 1);
    for (int i = 0; i < n; i++) x[at + i] = 0.9f * x[at + i] + 0.1f * out[at + i] + 0.4f * z[i];
  }
  return status;
}

void deterministic(float *restrict x, const float *restrict out, int64_t count) {
  for (int64_t i = 0; i < count; i++) x[i] = 0.9f * x[i] + 0.1f * out[i];
}

void multistep(float *restrict x, const float *restrict out, float *restrict estimate,
               const float *restrict earlier, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    float m = 1.1f * x[i] - 0.5f * out[i];
    estimate[i] = m;
    x[i] = 0.5f * x[i] + 0.3f * m - 0.1f * earlier[i];
  }
}

void guided(float *restrict x, const float *restrict out, const float *restrict unconditional,
            int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    x[i] = 0.9f * x[i] + 0.1f * (unconditional[i] + 3 * (out[i] - unconditional[i]));
  }
}
