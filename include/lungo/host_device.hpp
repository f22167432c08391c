// Marks for code that is compiled for both the CPU and the GPU.
#pragma once

#ifdef __CUDACC__
#define LUNGO_HOST_DEVICE __host__ __device__
#else
#define LUNGO_HOST_DEVICE
#endif

/// Put this before a function given to parallel_for, and before any function that it calls,
/// unless that is constexpr. Inlining lets the CPU's loop be vectorised.
#define LUNGO_KERNEL LUNGO_HOST_DEVICE inline __attribute__((always_inline))

/// Put this before a loop, inside a kernel, whose iterations do not depend on each other.
#if defined(__CUDA_ARCH__)
#define LUNGO_INDEPENDENT
#elif defined(__clang__)
#define LUNGO_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define LUNGO_INDEPENDENT _Pragma("GCC ivdep")
#endif

/// Put the first before a long loop in a kernel, so that a GPU thread has several loads in flight,
/// and the second before a loop of a few known steps, so that what it indexes stays in registers.
#ifdef __CUDA_ARCH__
#define LUNGO_UNROLL_ON_GPU _Pragma("unroll 4")
#define LUNGO_UNROLL_ALL_ON_GPU _Pragma("unroll")
#else
#define LUNGO_UNROLL_ON_GPU
#define LUNGO_UNROLL_ALL_ON_GPU
#endif
