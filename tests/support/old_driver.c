// Stands in for the libcuda.so.1 of a driver that supports only CUDA 12.2.
int cuDriverGetVersion(int* version) {
  *version = 12020;
  return 0;
}
