/**
 * The engine's intermediate representation: row-wise networks as immutable graphs. Start from the
 * sources in {@link dev.backdrift.nativescore.network.Value}, and pass the output to {@code
 * NativeModels.compile}.
 *
 * <p>The implementations of {@link dev.backdrift.nativescore.network.Operation}, and the records
 * that they contain, are internal to the engine and may change in any release.
 */
package dev.backdrift.nativescore.network;
