//! Transformations, and the pipeline that runs them.
