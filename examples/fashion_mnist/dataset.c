#include "dataset.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>

#define MOST_ITEMS 1000000

static uint32_t read_word(gzFile file) {
    unsigned char bytes[4];
    if (gzread(file, bytes, sizeof bytes) != sizeof bytes)
        return 0;
    return (uint32_t)bytes[0] << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3];
}

/* An IDX file of bytes: one for each item (rank 1), or an image for each (rank 3). */
static unsigned char *read_items(const char *directory, const char *part, int rank, int *count) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s-%s-idx%d-ubyte.gz", directory, part, rank == 1 ? "labels" : "images",
             rank);
    gzFile file = gzopen(path, "rb");
    if (!file) {
        perror(path);
        return NULL;
    }
    bool valid = read_word(file) == 0x800u + rank;
    uint32_t items = read_word(file);
    valid = valid && items > 0 && items <= MOST_ITEMS;
    for (int axis = 1; axis < rank; axis++)
        valid = valid && read_word(file) == IMAGE_SIDE;
    unsigned size = items * (rank == 1 ? 1 : IMAGE_PIXELS);
    unsigned char *data = valid ? malloc(size) : NULL;
    if (!data || gzread(file, data, size) != (int)size) {
        fprintf(stderr, "%s: not a whole Fashion-MNIST file\n", path);
        free(data);
        data = NULL;
    }
    gzclose(file);
    *count = (int)items;
    return data;
}

bool dataset_load(struct dataset *dataset, const char *directory, const char *part) {
    int label_count = 0;
    dataset->images = read_items(directory, part, 3, &dataset->count);
    dataset->labels = dataset->images ? read_items(directory, part, 1, &label_count) : NULL;
    if (!dataset->labels)
        return false;
    bool valid = label_count == dataset->count;
    for (int i = 0; valid && i < label_count; i++)
        valid = dataset->labels[i] < CLASSES;
    if (!valid)
        fprintf(stderr, "%s: the %s labels do not fit the images\n", directory, part);
    return valid;
}

void dataset_free(struct dataset *dataset) {
    free(dataset->images);
    free(dataset->labels);
}
