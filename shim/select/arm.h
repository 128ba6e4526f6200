/* Up to CUDA 12 NVIDIA builds for two kinds of Arm machine under the same names: Jetson, and servers (SBSA).
 */
#ifndef CUDASHIM_SELECT_ARM_H
#define CUDASHIM_SELECT_ARM_H

#include "base/facts.h"

enum arm_kind { ARM_UNKNOWN, ARM_JETSON, ARM_SERVER };

/* By the system's files, or in a container that lacks them by the GPU. */
bool is_jetson(const struct plan *plan);

/* The builds of this CUDA that the machine takes. */
enum arm_kind arm_kind_needed(const struct plan *plan, struct version cuda);

/* Nothing in a library's headers tells, so this goes by where it is installed. */
enum arm_kind arm_kind_at(const char *path);

/* A Jetson's driver has no number of its own: it is part of a release of Jetson Linux. */
const char *oldest_jetson_linux_for(struct version cuda);

#endif
