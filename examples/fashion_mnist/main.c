/* Trains LeNet on Fashion-MNIST and prints its test accuracy. It is an ordinary CUDA program: it knows
 * nothing of cudashim, and only its link line names it. */
#include "dataset.h"
#include "lenet.h"

#include <cuda_runtime_api.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

#define DEFAULT_DIRECTORY "/usr/share/datasets/fashion-mnist"
#define STEPS 1000
#define STEPS_PER_LINE 100
#define PEAK_RATE 0.03f
#define PIXEL_MEAN 73.f
#define PIXEL_DEVIATION 90.f

struct batch {
    float images[BATCH][IMAGE_PIXELS];
    unsigned char labels[BATCH];
    float probabilities[BATCH][CLASSES];
};

static void predict(struct lenet *net, const struct dataset *dataset, int first, struct batch *batch) {
    for (int i = 0; i < BATCH; i++) {
        size_t item = (size_t)(first + i) % dataset->count;
        batch->labels[i] = dataset->labels[item];
        for (int pixel = 0; pixel < IMAGE_PIXELS; pixel++)
            batch->images[i][pixel] =
                ((float)dataset->images[item * IMAGE_PIXELS + pixel] - PIXEL_MEAN) * (1 / PIXEL_DEVIATION);
    }
    lenet_predict(net, batch->images[0], batch->probabilities[0]);
}

static void train(struct lenet *net, const struct dataset *dataset, struct batch *batch) {
    time_t start = time(NULL);
    double loss = 0;
    for (int step = 1; step <= STEPS; step++) {
        predict(net, dataset, (step - 1) * BATCH, batch);
        for (int i = 0; i < BATCH; i++)
            loss -= logf(fmaxf(batch->probabilities[i][batch->labels[i]], 1e-30f));
        /* The rate rises over the first tenth of the run, then falls to nothing. */
        float progress = (float)step / STEPS;
        lenet_learn(net, batch->labels, PEAK_RATE * fminf(10 * progress, (1 - progress) / 0.9f));
        if (step % STEPS_PER_LINE == 0) {
            printf("step %4d/%d  loss %.3f  %3.0f s\n", step, STEPS, loss / (STEPS_PER_LINE * BATCH),
                   difftime(time(NULL), start));
            fflush(stdout);
            loss = 0;
        }
    }
}

static double accuracy(struct lenet *net, const struct dataset *dataset, struct batch *batch) {
    int correct = 0;
    for (int first = 0; first < dataset->count; first += BATCH) {
        predict(net, dataset, first, batch);
        for (int i = 0; i < BATCH && first + i < dataset->count; i++) {
            int best = 0;
            for (int label = 1; label < CLASSES; label++)
                best = batch->probabilities[i][label] > batch->probabilities[i][best] ? label : best;
            correct += best == batch->labels[i];
        }
    }
    return 100.0 * correct / dataset->count;
}

static bool run(const struct dataset *training, const struct dataset *test) {
    static struct batch batch;
    struct cudaDeviceProp device;
    cudaError_t error = cudaGetDeviceProperties(&device, 0);
    if (error != cudaSuccess) {
        fprintf(stderr, "no CUDA device: %s\n", cudaGetErrorString(error));
        return false;
    }
    printf("training LeNet on %s\n", device.name);
    struct lenet *net = lenet_create();
    train(net, training, &batch);
    printf("test accuracy: %.2f%%\n", accuracy(net, test, &batch));
    lenet_destroy(net);
    return true;
}

int main(int argc, char **argv) {
    if (argc > 2 || (argc == 2 && argv[1][0] == '-')) {
        fprintf(stderr, "usage: %s [DATA_DIRECTORY]\nThe default is %s.\n", argv[0], DEFAULT_DIRECTORY);
        return 2;
    }
    const char *directory = argc == 2 ? argv[1] : DEFAULT_DIRECTORY;
    struct dataset training = {0}, test = {0};
    bool loaded = dataset_load(&training, directory, "train") && dataset_load(&test, directory, "t10k");
    if (!loaded)
        fprintf(stderr,
                "Install Debian's dataset-fashion-mnist, or name a directory that holds its four files.\n");
    bool done = loaded && run(&training, &test);
    dataset_free(&training);
    dataset_free(&test);
    return done ? 0 : 1;
}
