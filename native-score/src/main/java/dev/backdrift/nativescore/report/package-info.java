/** What the native engine measures about a model. */
package dev.backdrift.nativescore.report;
