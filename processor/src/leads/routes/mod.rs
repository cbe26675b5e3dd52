//! The API's routes for leads.

pub mod corrections;
pub mod lead_list;
pub mod leads;
