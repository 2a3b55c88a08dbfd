/* What NVIDIA's headers take from other people's, so that extraction reads no system header. */

typedef __SIZE_TYPE__ size_t;
typedef __INT32_TYPE__ int32_t;
typedef __UINT32_TYPE__ uint32_t;
typedef __UINT64_TYPE__ uint64_t;

/* Those that a prototype uses enter the spec as foreign types. */

typedef unsigned int GLenum;
typedef unsigned int GLuint;

typedef int32_t EGLint;
typedef void *EGLImageKHR;
typedef void *EGLStreamKHR;
typedef void *EGLSyncKHR;

typedef uint32_t VdpDevice;
typedef uint32_t VdpOutputSurface;
typedef uint32_t VdpVideoSurface;
typedef void VdpGetProcAddress; /* a function type, only ever passed by address */

#ifdef _WIN32
#  define __stdcall
#  define WGL_NV_gpu_affinity
typedef void *HGPUNV;
typedef void ID3D10Device;
typedef void ID3D10Resource;
typedef void ID3D11Device;
typedef void ID3D11Resource;
typedef void IDXGIAdapter;
typedef void IDirect3DDevice9;
typedef void IDirect3DResource9;
typedef void IDirect3DVertexBuffer9;
#endif
