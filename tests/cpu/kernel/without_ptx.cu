// Built for one GPU, as many programs are.
__managed__ int launches;

extern "C" __global__ void count_launch() {
    launches++;
}

extern "C" int launch_without_ptx(void) {
    launches = 0;
    count_launch<<<1, 1>>>();
    return cudaGetLastError();
}
