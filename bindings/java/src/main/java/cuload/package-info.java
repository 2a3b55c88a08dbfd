/**
 * The CUDA driver API, NVRTC, nvJitLink and NVML. None is needed until it is used.
 *
 * <p>Import {@link cuload.Cuda}, {@link cuload.Nvrtc}, {@link cuload.NvJitLink} or {@link cuload.Nvml}
 * statically for the entry points and constants, and {@link cuload.Cuload}
 * to probe for a driver and to turn results into exceptions.
 */
package cuload;
