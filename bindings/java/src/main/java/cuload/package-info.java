/**
 * The CUDA driver API, with no toolkit and no need for a driver until one is used.
 *
 * <p>Import {@link cuload.Cuda} statically for the entry points and constants, and
 * {@link cuload.Cuload} to probe for a driver and to turn results into exceptions.
 */
package cuload;
