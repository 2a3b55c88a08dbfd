/* cuload: the CUDA driver API, with no toolkit to build and no libcuda to link. MIT licence.
 *
 * Include this in place of <cuda.h> and compile cuload.c in place of -lcuda. The driver is found
 * on the first call; where there is none, every call returns an error and cuload_last_error()
 * says why. Before including it you may define:
 *
 *   CULOAD_CUDA_MAJOR                    bind plain names as that major version's cuda.h does
 *   CUDA_API_PER_THREAD_DEFAULT_STREAM   use the per-thread default stream in this source file
 *   CUDA_ENABLE_DEPRECATED               do not warn of deprecated functions
 *   CULOAD_EVERY_SYMBOL                  declare every export under its exact name; rename none
 *   CULOAD_WITH_GL, _EGL, _VDPAU,        declare that API's interop functions without its header
 *     _D3D9, _D3D10, _D3D11
 *
 * Include the header of OpenGL, EGL, VDPAU or Direct3D first, and its interop functions are
 * declared too. Each part below shares its guard with NVIDIA's header of the same contents, so
 * whichever comes first speaks for both. */

#ifndef CULOAD_H
#  define CULOAD_H

#  include <stdint.h>
#  include <stdlib.h>

#  if UINTPTR_MAX != UINT64_MAX
#    error "cuload needs a 64-bit target"
#  endif

#  include "version.inc"

/* This is how interposers ask the same of NVIDIA's headers. */
#  if defined(__CUDA_API_VERSION_INTERNAL) && !defined(CULOAD_EVERY_SYMBOL)
#    define CULOAD_EVERY_SYMBOL
#  endif

/* cuload.c defines this as the visibility of its functions. In a caller it saves the jump through
 * the linker's stub, whose place an entry point of libcuload.so takes. */
#  ifndef CULOAD_API
#    if defined(__x86_64__) && defined(__ELF__) && defined(__GNUC__) && __GNUC__ >= 7
#      define CULOAD_API __attribute__((noplt))
#    else
#      define CULOAD_API
#    endif
#  endif

/* These two matter to cuload.c alone, which says why. */
#  ifndef CULOAD_MAY_ALIAS
#    define CULOAD_MAY_ALIAS
#  endif
#  ifdef CULOAD_ALIAS_BY_VALUE
#    define CULOAD_BY_VALUE_API static
#  else
#    define CULOAD_BY_VALUE_API CULOAD_API
#  endif

#  if defined(__GNUC__) || defined(__clang__)
#    define CULOAD_ALIGNED(bytes) __attribute__((aligned(bytes)))
#    define CULOAD_ANONYMOUS __extension__
#    define CULOAD_WARN_DEPRECATED __attribute__((deprecated))
#  else
#    define CULOAD_ALIGNED(bytes) __declspec(align(bytes))
#    define CULOAD_ANONYMOUS __pragma(warning(suppress : 4201))
#    define CULOAD_WARN_DEPRECATED __declspec(deprecated)
#  endif

#  if defined(CUDA_ENABLE_DEPRECATED) || defined(CULOAD_EVERY_SYMBOL)
#    undef CULOAD_WARN_DEPRECATED
#    define CULOAD_WARN_DEPRECATED
#  endif

#  include "majors.inc"
#  include "parts.inc"

#  ifdef __cplusplus
extern "C" {
#  endif

#  ifndef __cuda_cuda_h__
#    define __cuda_cuda_h__
#    define CULOAD_IS_CUDA_H

#    define CUDA_VERSION CULOAD_CUDA_VERSION

#    ifdef _WIN32
#      define CUDAAPI __stdcall
#      define CUDA_CB __stdcall
#    else
#      define CUDAAPI
#      define CUDA_CB
#    endif

/* NVIDIA's interop headers define these again, which is legal only token for token. */
/* clang-format off */
#  ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#    define __CUDA_API_PER_THREAD_DEFAULT_STREAM
#    define __CUDA_API_PTDS(api) api ## _ptds
#    define __CUDA_API_PTSZ(api) api ## _ptsz
#  else
#    define __CUDA_API_PTDS(api) api
#    define __CUDA_API_PTSZ(api) api
#  endif
/* clang-format on */

#    include "cuda.inc"
#  endif

/* Loads the driver at `path`, or searches for it if `path` is NULL. Optional: the first call of
 * any function does the same search. It may be tried again after a failure. */
CULOAD_API CUresult cuload_load(const char *path);

/* Takes every entry point from `lookup`, which returns NULL for one that it lacks, instead of
 * from a driver. Call it before anything else; `lookup` may then be called from any thread. */
CULOAD_API CUresult cuload_load_with(void *(*lookup)(const char *symbol, void *user), void *user);

/* Looks up every entry point now, so that the loader makes no later system call. Returns how many
 * the driver has. */
CULOAD_API int cuload_resolve_all(void);

/* The driver's CUDA version, such as 12040 for 12.4, or 0 without a driver. Never calls cuInit. */
CULOAD_API int cuload_driver_version(void);

/* The driver's file, or NULL without one. */
CULOAD_API const char *cuload_driver_path(void);

/* Whether the driver exports exactly this name, such as "cuMemAlloc_v2". */
CULOAD_API int cuload_has(const char *symbol);

/* The driver's own function of exactly this name, or NULL. A call through it is not checked. */
CULOAD_API void *cuload_symbol(const char *symbol);

/* Why the loader last failed a call on this thread, or "" if it never has. The driver's own
 * failures do not change it. Valid until the loader next fails a call on this thread. */
CULOAD_API const char *cuload_last_error(void);

/* For wrappers that pass it every failure: cuload_last_error() if the loader gave `result`, or NULL
 * if the driver did. Each message is given once, so it is not blamed for a later failure. */
CULOAD_API const char *cuload_take_error(CUresult result);

/* Whether the driver has the symbol that `function` calls in this source file. */
#  define CULOAD_HAS(function) CULOAD_HAS_BOUND(function)
#  define CULOAD_HAS_BOUND(name) cuload_has(CULOAD_SECOND((CULOAD_WRAPPER_##name, #name, ~)))
#  define CULOAD_SECOND(list) CULOAD_SECOND_OF list
#  define CULOAD_SECOND_OF(first, second, ...) second
/* A name that binds to an inline function has that function's symbol moved into second place. */
#  include "wrapped.inc"

#  ifdef __cplusplus
}
#  endif

#endif /* CULOAD_H */

/* What follows is outside the guard, so that a later inclusion can add to an earlier one. */

#ifdef __cplusplus
extern "C" {
#endif

/* A stand-in of compat/ declares no more than NVIDIA's header of its name, since programs have
 * uses of their own for the other parts' names. */
#ifdef CULOAD_ONLY
#  define CULOAD_WANTS(part) (CULOAD_ONLY == CULOAD_PART_##part)
#else
#  define CULOAD_WANTS(part) 1
#endif

#if CULOAD_WANTS(cudaProfiler) && !defined(cuda_profiler_H)
#  define cuda_profiler_H
#  include "cudaProfiler.inc"
#endif

#if CULOAD_WANTS(cudaGL) && !defined(CUDAGL_H) &&                                                  \
    (defined(GL_UNSIGNED_INT) || defined(CULOAD_WITH_GL) || defined(CULOAD_EVERY_SYMBOL))
#  define CUDAGL_H
#  ifndef GL_UNSIGNED_INT
#    include "cudaGL-foreign.inc"
#  endif
#  if defined(_WIN32) && !defined(WGL_NV_gpu_affinity)
typedef void *HGPUNV;
#  endif
#  include "cudaGL.inc"
#endif

#ifndef _WIN32

#  if CULOAD_WANTS(cudaEGL) && !defined(CUDAEGL_H) &&                                              \
      (defined(EGL_KHR_stream) || defined(CULOAD_WITH_EGL) || defined(CULOAD_EVERY_SYMBOL))
#    define CUDAEGL_H
#    ifndef EGL_KHR_stream
#      include "cudaEGL-foreign.inc"
#    endif
#    include "cudaEGL.inc"
#  endif

#  if CULOAD_WANTS(cudaVDPAU) && !defined(CUDAVDPAU_H) &&                                          \
      (defined(VDPAU_VERSION) || defined(CULOAD_WITH_VDPAU) || defined(CULOAD_EVERY_SYMBOL))
#    define CUDAVDPAU_H
#    ifndef VDPAU_VERSION
#      include "cudaVDPAU-foreign.inc"
#    endif
#    include "cudaVDPAU.inc"
#  endif

#else

#  if CULOAD_WANTS(cudaD3D9) && !defined(CUDAD3D9_H) &&                                            \
      (defined(D3D_SDK_VERSION) || defined(CULOAD_WITH_D3D9) || defined(CULOAD_EVERY_SYMBOL))
#    define CUDAD3D9_H
#    ifndef D3D_SDK_VERSION
#      include "cudaD3D9-foreign.inc"
#    endif
#    include "cudaD3D9.inc"
#  endif

#  if CULOAD_WANTS(cudaD3D10) && !defined(CUDAD3D10_H) &&                                          \
      (defined(D3D10_SDK_VERSION) || defined(CULOAD_WITH_D3D10) || defined(CULOAD_EVERY_SYMBOL))
#    define CUDAD3D10_H
#    ifndef D3D10_SDK_VERSION
#      include "cudaD3D10-foreign.inc"
#    endif
#    include "cudaD3D10.inc"
#  endif

#  if CULOAD_WANTS(cudaD3D11) && !defined(CUDAD3D11_H) &&                                          \
      (defined(D3D11_SDK_VERSION) || defined(CULOAD_WITH_D3D11) || defined(CULOAD_EVERY_SYMBOL))
#    define CUDAD3D11_H
#    ifndef D3D11_SDK_VERSION
#      include "cudaD3D11-foreign.inc"
#    endif
#    include "cudaD3D11.inc"
#  endif

#endif

/* Likewise, a stand-in declares the symbols of one stream mode only. */
#if !defined(CULOAD_ONLY) || defined(CULOAD_EVERY_SYMBOL) ||                                       \
    !defined(CUDA_API_PER_THREAD_DEFAULT_STREAM)
#  include "legacy.inc"
#endif
#if !defined(CULOAD_ONLY) || defined(CULOAD_EVERY_SYMBOL) ||                                       \
    defined(CUDA_API_PER_THREAD_DEFAULT_STREAM)
#  include "per_thread.inc"
#endif

#undef CULOAD_WANTS
#undef CULOAD_ONLY

/* The plain names, bound once for each part that this file has declared. */
#ifndef CULOAD_EVERY_SYMBOL

#  define CULOAD_PER_THREAD_BY_DEFAULT(flags)                                                      \
      ((flags) & CU_GET_PROC_ADDRESS_LEGACY_STREAM                                                 \
           ? (flags)                                                                               \
           : (flags) | CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)

#  include "names.inc"
#endif

#ifdef __cplusplus
}
#endif
