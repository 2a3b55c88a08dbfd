/* nvrtcGetTypeName gives a C++ type's name for use in nvrtcAddNameExpression. */
#if defined(__cplusplus) && defined(NVRTC_GET_TYPE_NAME) && NVRTC_GET_TYPE_NAME
extern "C++" {

#  include <string>
#  include <typeinfo>
#  ifdef __GNUC__
#    include <cxxabi.h>
#  endif

inline nvrtcResult nvrtcGetTypeName(const std::type_info &type, std::string *name) {
#  ifdef __GNUC__
    char *text = abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr);
    if (!text) return NVRTC_ERROR_INTERNAL_ERROR;
    name->assign(text);
    free(text);
#  else
    name->assign(type.name());
#  endif
    return NVRTC_SUCCESS;
}

/* typeid drops const and references from a type, but keeps them in a template's argument. */
template <typename T> struct cul_boxed {};

template <typename T> nvrtcResult nvrtcGetTypeName(std::string *name) {
    std::string boxed;
    nvrtcResult result = nvrtcGetTypeName(typeid(cul_boxed<T>), &boxed);
    if (result != NVRTC_SUCCESS) return result;
    size_t start = boxed.find('<') + 1;
    name->assign(boxed, start, boxed.rfind('>') - start);
    return NVRTC_SUCCESS;
}
}
#endif
