/* A model that uses every phase and is not thread-safe. Macros make it go wrong in chosen ways.
 * A row's output is: state + 2 time + 10 label, alpha_bar, live objects, overlapping calls. */
#define _POSIX_C_SOURCE 200809L
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "backdrift_model.h"

#ifndef VERSION
#define VERSION BACKDRIFT_MODEL_VERSION
#endif
#ifndef THREAD_SAFE
#define THREAD_SAFE 0
#endif
#ifndef EVALUATE
#define EVALUATE evaluate
#endif

static atomic_int live, inside, overlaps;

/* The model folder's name says which call fails. */
static int fails(const char *model, const char *phase, char *error) {
  if (strcmp(model, phase) != 0) return 0;
  snprintf(error, BACKDRIFT_ERROR_SIZE, "no luck in %s", phase);
  return 1;
}

static int create(const char *folder, backdrift_signature *signature, void **model, char *error) {
  const char *name = strrchr(folder, '/') + 1;
  if (fails(name, "create", error)) return 1;
  *signature = (backdrift_signature){
      .state = {strcmp(name, "rank") == 0 ? 8 : 2, {1, strcmp(name, "size") == 0 ? 0 : 2}},
      .variance_head = 1,
      .whole_time = 1,
      .preferred_rows = 5,
      .prepared_floats = strcmp(name, "large") == 0 ? 1 << 20 : 1,
      .condition_count = strcmp(name, "unnamed") == 0 ? 3 : 2,
      .conditions = {{.name = "unused", .shape = {1, {3}}}, {.name = "label", .categories = 4}}};
  *model = strdup(name);
  live++;
#ifdef UNDEFINED
  extern void not_linked(void);
  not_linked();
#endif
  return 0;
}

static int prepare(void *model, const backdrift_time *time, float *prepared, char *error) {
  prepared[0] = 2 * (float)time->input;
  return fails(model, "prepare", error);
}

static int open_workspace(void *model, backdrift_workspace *workspace, char *error) {
  if (fails(model, "open", error)) return 1;
  workspace->scratch = calloc((size_t)workspace->max_rows, sizeof(float));
  live++;
  return 0;
}

static int bind(void *model, backdrift_workspace *workspace, int32_t rows, char *error) {
  float *bound = workspace->scratch;
  for (int32_t row = 0; row < rows; row++) bound[row] = 10 * workspace->conditions[1][row];
  return fails(model, "bind", error);
}

int evaluate(void *model, backdrift_workspace *workspace, const backdrift_time *time, int32_t rows,
             char *error) {
  if (strcmp(model, "silent") == 0) return 7;
  if (strcmp(model, "unterminated") == 0) {
    memset(error, 'x', BACKDRIFT_ERROR_SIZE);
    return 1;
  }
  overlaps += inside++ > 0;
  nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
  inside--;
  const float *bound = workspace->scratch;
  for (int32_t row = 0; row < rows; row++) {
    float *out = workspace->output + 4 * row;
    out[0] = workspace->state[2 * row] + time->prepared[0] + bound[row];
    out[1] = (float)time->alpha_bar;
    out[2] = (float)live;
    out[3] = (float)overlaps;
  }
  return fails(model, "evaluate", error);
}

static void close_workspace(void *model, backdrift_workspace *workspace) {
  (void)model;
  free(workspace->scratch);
  live--;
}

static void destroy(void *model) {
  free(model);
  live--;
}

const backdrift_functions *backdrift_model(void) {
  static const backdrift_functions functions = {VERSION,  THREAD_SAFE,     create,
                                                prepare,  open_workspace,  bind,
                                                EVALUATE, close_workspace, destroy};
  return &functions;
}
