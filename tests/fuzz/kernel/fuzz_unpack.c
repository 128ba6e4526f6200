/* Surveys any bytes as a section of fat binaries, which walks, unpacks and reads all that they hold. */
#include "cpu/kernel/survey.h"

#include <stdint.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct kernel_survey survey;
    if (!cudashim_cpu_survey_kernels(data, size, &survey))
        return 0;
    bool all_well = survey.runnable == survey.kernels && !survey.unread_modules;
    if (survey.runnable > survey.kernels || all_well != !survey.reason[0])
        abort();
    return 0;
}
