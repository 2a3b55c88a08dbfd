/* What NVIDIA's headers take from other people's, for the extractor. Those types that a prototype
 * uses enter the spec as foreign ones. */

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
