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

#  include "synonyms.inc"
#  include "attributes.h"

#  ifdef CUDA_ENABLE_DEPRECATED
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

#  include "api.h"

/* The driver's CUDA version, such as 12040 for 12.4, or 0 without a driver. Never calls cuInit. */
CULOAD_API int cuload_driver_version(void);

/* In per-thread mode, cuGetProcAddress finds per-thread variants unless its flags ask for the
 * legacy stream. The function gives the same flags to bindings, which cannot use a macro. */
#  define CULOAD_PER_THREAD_BY_DEFAULT(flags)                                                      \
        ((flags) & CU_GET_PROC_ADDRESS_LEGACY_STREAM                                               \
             ? (flags)                                                                             \
             : (flags) | CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)
CULOAD_API uint64_t cuload_per_thread_flags(uint64_t flags);

#  ifdef __cplusplus
}
#  endif

#endif /* CULOAD_H */

/* What follows is outside the guard, so that a later inclusion can add to an earlier one. */

#ifdef __cplusplus
extern "C" {
#endif

/* A compat header declares no more than NVIDIA's header of its name, since programs have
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

/* Likewise, a compat header declares the symbols of one stream mode only. */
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
#  include "names.inc"
#endif

#ifdef __cplusplus
}
#endif
