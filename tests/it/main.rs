//! The one integration-test binary.

<<<<<<< HEAD
mod ingress;
mod layout;
=======
mod forge;
>>>>>>> f1dfbdd (Test the GitHub client against a strict fake)
mod models;
mod release;
mod store;
