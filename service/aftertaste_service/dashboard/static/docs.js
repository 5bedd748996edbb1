// Swagger UI would otherwise send the document's address to its makers' validator.
SwaggerUIBundle({ url: "openapi.json", dom_id: "#docs", deepLinking: true, validatorUrl: null });
