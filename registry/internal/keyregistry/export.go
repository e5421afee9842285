package keyregistry

// Restrict returns drivers that use only the allowed KMS keys.
var Restrict = restrict
