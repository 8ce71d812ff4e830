//! The extension module `stoptest_guard._native`.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::engine::{self, Mistake};

impl From<Mistake> for PyErr {
    fn from(mistake: Mistake) -> Self {
        PyValueError::new_err(mistake.0)
    }
}

#[pyclass]
struct Engine(engine::Engine);

#[pymethods]
impl Engine {
    #[new]
    fn new(settings: &str) -> PyResult<Self> {
        Ok(Self(engine::Engine::new(settings)?))
    }

    fn handle(&mut self, now: f64, event: &str) -> PyResult<String> {
        Ok(self.0.handle(now, event)?)
    }
}

#[pyfunction]
fn english(utterance: &str, subject: &str) -> String {
    engine::english(utterance, subject)
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Engine>()?;
    module.add_function(wrap_pyfunction!(english, module)?)
}
