/** Sample quality, and the search for the cheapest rule and step count. */
package dev.backdrift.analysis.compare;
