/** Runs compiled programs: their memory, their tables and their threads. */
package dev.backdrift.nativescore.runtime;
