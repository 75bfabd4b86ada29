# Written and labelled by a model. A case with no `defect` is sound. `deciding` is the line outside
# the diff that shows which of the two it is.

- id: ruby-bang
  title: Normalise tags before they are saved
  defect: >-
    Slug.tidy ends in downcase!, which returns nil for a name that is already in lower case, so
    such tags are saved as nil.
  deciding:
    path: lib/slug.rb
    line: "text.strip.tr(\" \", \"-\").downcase!"
  edit:
    path: app/tagger.rb
    old: "post.tags = names"
    new: "post.tags = names.map { |name| Slug.tidy(name) }"
  files:
    app/tagger.rb: |
      require "slug"

      class Tagger
        def apply(post, names)
          post.tags = names
          post.save
        end
      end
    lib/slug.rb: |
      module Slug
        def self.tidy(text)
          text.strip.tr(" ", "-").downcase!
        end
      end
    app/post.rb: |
      class Post
        attr_accessor :tags

        def save
          STORE.write(self)
        end
      end

- id: ruby-renamed
  title: Call a lapsed subscription lapsed
  defect: >-
    expired? is renamed, and the nightly job still calls it, so the job raises NoMethodError and
    renews nothing.
  deciding:
    path: jobs/renewal_job.rb
    line: "next unless subscription.expired?"
  edit:
    path: models/subscription.rb
    old: "def expired?"
    new: "def lapsed?"
  files:
    models/subscription.rb: |
      class Subscription
        attr_reader :ends_on

        def expired?
          ends_on < Date.today
        end

        def renew
          @ends_on = Date.today >> 1
        end
      end
    jobs/renewal_job.rb: |
      class RenewalJob
        def perform(subscriptions)
          subscriptions.each do |subscription|
            next unless subscription.expired?

            subscription.renew
          end
        end
      end
    models/coupon.rb: |
      class Coupon
        def expired?
          @uses_left.zero?
        end
      end

- id: ruby-scoped
  title: Add a way to delete an invoice
  deciding:
    path: app/controllers/account_controller.rb
    line: "current_user.account.invoices"
  edit:
    path: app/controllers/invoices_controller.rb
    old: "    render json: invoices\n  end"
    new: "    render json: invoices\n  end\n\n  def destroy\n    invoices.find(params[:id]).destroy!\n    head :no_content\n  end"
  files:
    app/controllers/invoices_controller.rb: |
      class InvoicesController < AccountController
        def index
          render json: invoices
        end
      end
    app/controllers/account_controller.rb: |
      class AccountController < ActionController::Base
        before_action :authenticate_user!

        private

        def invoices
          current_user.account.invoices
        end
      end
    config/routes.rb: |
      Rails.application.routes.draw do
        resources :invoices
      end

- id: ruby-no-shell
  title: Make thumbnails of uploads
  deciding:
    path: lib/runner.rb
    line: "Open3.capture2e([program, program], *arguments)"
  edit:
    path: app/uploads.rb
    old: "    File.binwrite(path, file.read)"
    new: "    File.binwrite(path, file.read)\n    Runner.run(\"vipsthumbnail\", path, \"--size\", \"200\")"
  files:
    app/uploads.rb: |
      require "runner"

      class Uploads
        def store(file)
          path = File.join("/var/uploads", File.basename(file.original_filename))
          File.binwrite(path, file.read)
          path
        end
      end
    lib/runner.rb: |
      require "open3"

      module Runner
        def self.run(program, *arguments)
          output, status = Open3.capture2e([program, program], *arguments)
          warn(output) unless status.success?
        end
      end
    jobs/cleanup.rb: |
      class Cleanup
        def run
          system("find /var/uploads -mtime +30 -delete")
        end
      end
