package reasons

// MetadataFull is why an allocation is refused when a server matches, but has no room for what the request adds to it.
const MetadataFull Reason = "MetadataFull"
