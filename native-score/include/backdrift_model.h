/* A denoiser in your own shared library: define backdrift_model(), below.
 *
 * Calls come in this order, and those in brackets may be NULL:
 *
 *   create  { [prepare]...  { [open]  { [bind]  evaluate... }...  [close] }... }...  [destroy]
 *    model     each sampler    each thread     each tile of rows
 *
 * A call returns 0, or fails by returning anything else after writing a message of up to
 * BACKDRIFT_ERROR_SIZE bytes of UTF-8 to `error`. A create or open that fails cleans up after
 * itself: no destroy or close follows it.
 */
#ifndef BACKDRIFT_MODEL_H
#define BACKDRIFT_MODEL_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifdef _WIN32
#define BACKDRIFT_EXPORT __declspec(dllexport)
#else
#define BACKDRIFT_EXPORT __attribute__((visibility("default")))
#endif

#define BACKDRIFT_MODEL_VERSION 1
#define BACKDRIFT_ERROR_SIZE 512
#define BACKDRIFT_MAX_RANK 7
#define BACKDRIFT_MAX_CONDITIONS 16

/* The shape of one row. Rank 0 is a single value. */
typedef struct {
  int32_t rank;
  int32_t sizes[BACKDRIFT_MAX_RANK];
} backdrift_shape;

/* An input beside the state and the time. */
typedef struct {
  char name[64];
  backdrift_shape shape;
  int32_t whole;      /* nonzero if values are integers; they still arrive as floats */
  int32_t categories; /* if positive, only integers in [0, categories) reach the model */
} backdrift_condition;

/* What the model takes and gives. It is all zeros when create gets it. */
typedef struct {
  backdrift_shape state;
  int32_t variance_head;   /* nonzero if each output row is followed by as many variance values */
  int32_t whole_time;      /* nonzero if the time input must be an integer */
  int32_t preferred_rows;  /* the best number of rows in a call; 0 lets Backdrift choose */
  int32_t prepared_floats; /* how many values prepare writes for one time */
  int32_t condition_count;
  backdrift_condition conditions[BACKDRIFT_MAX_CONDITIONS];
} backdrift_signature;

typedef struct {
  double input;          /* the network's time input */
  double alpha_bar;      /* the share of the state's variance that is signal */
  const float *prepared; /* what prepare wrote for this time */
} backdrift_time;

/* Matrices are dense, row by row, aligned to 64 bytes, and stay put from open to close. */
typedef struct {
  const float *state;
  const float *conditions[BACKDRIFT_MAX_CONDITIONS];
  float *output;
  void *scratch; /* yours: NULL until you set it */
  int32_t max_rows;
} backdrift_workspace;

typedef struct {
  int32_t version; /* BACKDRIFT_MODEL_VERSION */

  /* Nonzero lets threads call at once, each with a workspace of its own. With 0, calls into the
   * library take turns, though they may still come from different threads. */
  int32_t thread_safe;

  /* Fills in the signature, and may set *model, which every later call gets back. `folder` is the
   * model folder, for weights, in UTF-8; the string is valid during this call only. */
  int (*create)(const char *folder, backdrift_signature *signature, void **model, char *error);

  /* Work that depends on the time alone: writes signature.prepared_floats values. */
  int (*prepare)(void *model, const backdrift_time *time, float *prepared, char *error);

  int (*open)(void *model, backdrift_workspace *workspace, char *error);

  /* Work that depends on the conditions alone. They hold until the next bind. */
  int (*bind)(void *model, backdrift_workspace *workspace, int32_t rows, char *error);

  /* Writes the first `rows` rows of the output, and must not change the state or conditions. */
  int (*evaluate)(void *model, backdrift_workspace *workspace, const backdrift_time *time,
                  int32_t rows, char *error);

  void (*close)(void *model, backdrift_workspace *workspace);

  void (*destroy)(void *model);
} backdrift_functions;

/* The one symbol that Backdrift looks up. The result must stay valid for the whole process. */
BACKDRIFT_EXPORT const backdrift_functions *backdrift_model(void);

#ifdef __cplusplus
}
#endif

#endif
