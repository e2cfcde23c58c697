//! What the record of a captured launch knows of the library that made the launch.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// The Python module that defines the kernel.
    pub module: String,
    /// What Triton's autotuner keys this launch by. None for a kernel that has no autotuner.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub autotune_key: Option<Vec<serde_json::Value>>,
    /// The name under which the library looks up the kernel's configurations, where that is not the kernel's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub list_name: Option<String>,
}
