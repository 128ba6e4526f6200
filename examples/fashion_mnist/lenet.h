/* LeNet through cuDNN and cuBLAS: two convolutions with max pooling, then two dense layers.
 * A CUDA call that fails ends the program with a message. */
#ifndef FASHION_MNIST_LENET_H
#define FASHION_MNIST_LENET_H

#define BATCH 64

struct lenet *lenet_create(void);
void lenet_destroy(struct lenet *net);

/* From BATCH images to the probability of each class for each. Both arrays are in host memory. */
void lenet_predict(struct lenet *net, const float *images, float *probabilities);

/* One step of gradient descent with momentum, on the images of the last prediction. */
void lenet_learn(struct lenet *net, const unsigned char *labels, float rate);

#endif
