//! Vector levels, and the one abstraction that makes a kernel generic over vector width.
