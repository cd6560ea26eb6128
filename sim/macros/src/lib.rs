//! The attributes that declare claims.
//!
//! **Internal.** Use them as `seedbed::test` and `seedbed::claim`.

mod drop_in;

use proc_macro::TokenStream;
use quote::quote;
use syn::punctuated::Punctuated;
use syn::{Error, ItemFn, MetaNameValue, Path, Token, parse::Parser};

/// Declares a claim and runs it as a test.
///
/// The function is `async`, takes a `Sim` or nothing, and returns `()` or a `Result`. Each option
/// `name = value` calls that method of `Claim`, as in `#[seedbed::test(runs = 500)]`.
#[proc_macro_attribute]
pub fn test(options: TokenStream, function: TokenStream) -> TokenStream {
    expand(options, function, true)
        .unwrap_or_else(Error::into_compile_error)
        .into()
}

/// Declares a claim for a `main` to run. The function becomes `fn() -> Claim`.
///
/// It takes the same functions and options as [`macro@test`].
#[proc_macro_attribute]
pub fn claim(options: TokenStream, function: TokenStream) -> TokenStream {
    expand(options, function, false)
        .unwrap_or_else(Error::into_compile_error)
        .into()
}

/// Leaves the function `async`, so that a test can make it a node's entry point.
#[proc_macro_attribute]
pub fn tokio_main(options: TokenStream, function: TokenStream) -> TokenStream {
    drop_in::main(options, function)
        .unwrap_or_else(Error::into_compile_error)
        .into()
}

/// Runs the function as a claim, on the simulator and under many seeds.
#[proc_macro_attribute]
pub fn tokio_test(options: TokenStream, function: TokenStream) -> TokenStream {
    drop_in::test(options, function)
        .unwrap_or_else(Error::into_compile_error)
        .into()
}

fn expand(
    options: TokenStream,
    function: TokenStream,
    is_test: bool,
) -> syn::Result<proc_macro2::TokenStream> {
    let options = Punctuated::<MetaNameValue, Token![,]>::parse_terminated.parse(options)?;
    let ItemFn {
        attrs,
        vis,
        sig,
        block,
    } = syn::parse(function)?;
    if sig.asyncness.is_none() || sig.inputs.len() > 1 || !sig.generics.params.is_empty() {
        let shape = "a claim is an `async fn` with no generics that takes a `Sim` or nothing";
        return Err(Error::new_spanned(&sig, shape));
    }

    // `seedbed_path` is for the tokio drop-in, whose users may not depend on `seedbed` itself.
    let (paths, options): (Vec<_>, Vec<_>) = options
        .iter()
        .partition(|option| option.path.is_ident("seedbed_path"));
    let seedbed: Path = match paths.first().map(|option| &option.value) {
        Some(path) => syn::parse_quote!(#path),
        None => syn::parse_quote!(::seedbed),
    };
    let (methods, values): (Vec<_>, Vec<_>) = options
        .iter()
        .map(|option| (&option.path, &option.value))
        .unzip();

    let name = &sig.ident;
    let argument = sig.inputs.first().map(|_| quote!(_sim));
    let mut body = sig.clone();
    body.ident = syn::Ident::new("__claim", name.span());
    let label_end = if is_test { "test\0" } else { "claim\0" };
    let claim = quote! {
        #body #block

        #[#seedbed::__private::linkme::distributed_slice(#seedbed::__private::CLAIMS)]
        #[linkme(crate = #seedbed::__private::linkme)]
        static __DECLARED: #seedbed::__private::Declared = #seedbed::__private::Declared {
            name: ::core::concat!(::core::module_path!(), "::", ::core::stringify!(#name)),
            package: ::core::env!("CARGO_PKG_NAME"),
            package_dir: ::core::env!("CARGO_MANIFEST_DIR"),
            binary: ::core::option_env!("CARGO_BIN_NAME"),
            is_test: #is_test,
            is_debug: ::core::cfg!(debug_assertions),
            label: ::core::concat!(
                "\0seedbed-claim\0",
                ::core::env!("CARGO_PKG_NAME"), "\0",
                ::core::env!("CARGO_MANIFEST_DIR"), "\0",
                ::core::module_path!(), "::", ::core::stringify!(#name), "\0",
                #label_end,
            ),
            body: |_sim| #seedbed::__private::erase(__claim(#argument)),
        };
        __DECLARED.claim() #(.#methods(#values))*
    };
    Ok(if is_test {
        quote! {
            #[::core::prelude::v1::test]
            #(#attrs)*
            #vis fn #name() -> #seedbed::Verdict { #claim.run() }
        }
    } else {
        quote! {
            #(#attrs)*
            #vis fn #name() -> #seedbed::Claim { #claim }
        }
    })
}
