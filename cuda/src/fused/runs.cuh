// Vector loads and stores, for both hand-written and generated kernels. NVRTC compiles this file, so it
// cannot include anything. Include halves.cuh before it.
#pragma once

namespace tare::cuda {

/// Neighbouring elements, which a thread reads or writes in accesses of up to 16 bytes.
template <class T, int width>
struct alignas(sizeof(T) * width < 16 ? sizeof(T) * width : 16) Run {
  T each[width];
};

/// Stores a run to global memory. It uses PTX because, given a plain assignment, nvcc sometimes forgets the
/// alignment and stores one word at a time.
template <class T, int width>
__device__ void store_aligned(void* to, const Run<T, width>& run) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(run) >= 16) {
    Run<unsigned, sizeof(run) / 4> words;
    memcpy(&words, &run, sizeof(run));
#pragma unroll
    for (int i = 0; i < static_cast<int>(sizeof(run) / 4); i += 4) {
      asm volatile("st.global.v4.b32 [%0], {%1, %2, %3, %4};" ::"l"(
                       __cvta_generic_to_global(static_cast<unsigned*>(to) + i)),
                   "r"(words.each[i]), "r"(words.each[i + 1]), "r"(words.each[i + 2]), "r"(words.each[i + 3])
                   : "memory");
    }
  } else {
    *static_cast<Run<T, width>*>(to) = run;
  }
#else
  *static_cast<Run<T, width>*>(to) = run;
#endif
}

/// Whether a run's 16-bit elements are moved in pairs, as whole 32-bit words. Otherwise the compiler would
/// unpack and repack every word.
template <class T, int width>
inline constexpr bool is_packed = sizeof(T) != sizeof(Computed<T>) && width % 2 == 0;

/// A run held in registers in its storage format. Elements are converted as they are read.
template <class Stored, int width, bool = is_packed<Stored, width>>
struct StoredRun {
  /// `from` must be aligned as a Run is.
  __device__ static StoredRun load(const Stored* from) {
    return {*reinterpret_cast<const Run<Stored, width>*>(from)};
  }
  __device__ Computed<Stored> operator[](int k) const { return static_cast<Computed<Stored>>(run.each[k]); }

  Run<Stored, width> run;
};

template <class Stored, int width>
struct StoredRun<Stored, width, true> {
  __device__ static StoredRun load(const Stored* from) {
    return {*reinterpret_cast<const Run<unsigned, width / 2>*>(from)};
  }
  __device__ float operator[](int k) const { return Stored::half_of(words.each[k / 2], k % 2); }

  Run<unsigned, width / 2> words;
};

template <int width, class Stored>
__device__ StoredRun<Stored, width> load_run(const Stored* from) {
  return StoredRun<Stored, width>::load(from);
}

/// Rounds the values to the stored type. `to` must be aligned as a Run is.
template <class Stored, int width>
__device__ void store_run(Stored* to, const Run<Computed<Stored>, width>& values) {
  if constexpr (is_packed<Stored, width>) {
    Run<unsigned, width / 2> words;
#pragma unroll
    for (int k = 0; k < width; k += 2) words.each[k / 2] = Stored::pair(values.each[k], values.each[k + 1]);
    store_aligned(to, words);
  } else {
    Run<Stored, width> run;
#pragma unroll
    for (int k = 0; k < width; ++k) run.each[k] = static_cast<Stored>(values.each[k]);
    store_aligned(to, run);
  }
}

}  // namespace tare::cuda
