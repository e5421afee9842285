// Package browser walks through the web pages in headless Chromium. With
// KANON_SCREENSHOTS set to a folder, it also saves a picture of each page there.
package browser
