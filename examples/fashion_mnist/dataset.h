/* Fashion-MNIST, from its gzipped IDX files. */
#ifndef FASHION_MNIST_DATASET_H
#define FASHION_MNIST_DATASET_H

#include <stdbool.h>

#define IMAGE_SIDE 28
#define IMAGE_PIXELS 784
#define CLASSES 10

struct dataset {
    int count;
    unsigned char *images, *labels;
};

/* `part` is "train" or "t10k". Says on stderr why it failed. */
bool dataset_load(struct dataset *dataset, const char *directory, const char *part);
void dataset_free(struct dataset *dataset);

#endif
